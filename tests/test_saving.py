"""Every `save` replaces only a writable file of its own format."""

import stat
import tempfile

import pytest

from sksynthbayes import NoiseAwareSynthesizer
from sksynthbayes.direct import AdaptiveTruncationSMC, Question


@pytest.fixture(scope="module", params=["release", "message", "stream"])
def save(request):
    if request.param == "release":
        return NoiseAwareSynthesizer().fit([[True], [False]] * 500).save
    if request.param == "message":
        return Question(0, 1, 1.0).save
    return AdaptiveTruncationSMC().fit([1.0, 2.0]).save


def test_directory_error_names_the_given_path(save, tmp_path):
    with pytest.raises(IsADirectoryError) as error:
        save(tmp_path)
    assert error.value.filename == str(tmp_path)


def test_read_only_file_is_not_replaced(save, tmp_path):
    path = tmp_path / "saved"
    path.touch(0o444)
    with pytest.raises(PermissionError) as error:
        save(path)
    assert (error.value.filename, path.read_bytes()) == (str(path), b"")


def test_unwritable_directory_is_reported_by_the_given_path(
    save, tmp_path, monkeypatch
):
    def raise_permission_error(**options):
        raise PermissionError(13, "Permission denied", str(tmp_path / ".saving-1"))

    monkeypatch.setattr(tempfile, "TemporaryDirectory", raise_permission_error)
    with pytest.raises(PermissionError, match="output") as error:
        save(tmp_path / "output")
    assert ".saving" not in str(error.value)


@pytest.mark.parametrize(
    "content",
    [b"age,sex\n34,F\n", b'{"format": "table"}', b"PK\x03\x04" + bytes(26) + b"xl/"],
)
def test_other_file_format_is_never_replaced(save, tmp_path, content):
    path = tmp_path / "data.csv"
    path.write_bytes(content)
    with pytest.raises(FileExistsError, match=r"Choose another path.*data\.csv"):
        save(path)
    assert path.read_bytes() == content


def test_empty_or_truncated_save_is_replaced_with_its_mode(save, tmp_path):
    path = tmp_path / "saved"
    path.touch(0o600)
    save(path)
    content = path.read_bytes()
    path.write_bytes(content[:50])
    save(path)
    assert path.read_bytes() == content
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
