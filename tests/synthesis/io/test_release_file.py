"""A release file is written atomically, and an invalid one raises a clear error."""

import copy
import io
import json
import os
import pickle
import tracemalloc
import zipfile
from functools import reduce
from itertools import product
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

from sksynthbayes import ReleaseFileError, load_release
from tests.provider_tools import fit_synthesizer

FIXTURES = Path(__file__).parents[1] / "fixtures"
KINDS = [
    "refined-v2",
    "times-v2",
    "tree-v1",
    "raked-v1",
    "joint-v1",
    "gaussian-v1",
    "announced-v3",
]


def read_fixture(kind="refined-v2"):
    return (FIXTURES / f"{kind}.release").read_bytes()


def unpack_archive(data):
    """Return the JSON, and the other members by name."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("release.json")), members


def pack_archive(contents, members, method=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in {"release.json": json.dumps(contents), **members}.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def inline_arrays(contents, members):
    """Return the JSON with each array's bytes instead of its member's name."""

    def read_array(fields):
        if "$array" not in fields:
            return fields
        return encode_npy(np.load(io.BytesIO(members[fields["$array"]])).copy("C"))

    return json.loads(json.dumps(contents), object_hook=read_array)


def encode_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.fixture
def load(tmp_path):
    def load_bytes(data):
        (tmp_path / "given").write_bytes(data)
        return load_release(tmp_path / "given")

    return load_bytes


@pytest.mark.parametrize("kind", KINDS)
def test_resaving_is_lossless_and_writes_strict_json(kind, load, tmp_path):
    load(read_fixture(kind)).save(str(tmp_path / "again"))
    contents, members = unpack_archive((tmp_path / "again").read_bytes())
    json.dumps(contents, allow_nan=False)
    assert contents["version"] == 3
    expected = inline_arrays(*unpack_archive(read_fixture(kind)))
    if expected["version"] == 1:
        for measurement in expected["measurements"]:
            measurement["bases"] = None
        if expected["generator"]["kind"] == "marginals":
            keys = "kind", "n_rows", "impossible"
            expected["generator"] = {key: expected["generator"][key] for key in keys}
    expected["version"] = 3
    defaults = {"is_grouped": False, "is_weighted": False, "max_weight": None}
    expected["privacy"] = defaults | expected["privacy"]
    for measurement in expected["measurements"]:
        measurement.setdefault("function", None)
    assert inline_arrays(contents, members) == expected


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_failed_save_leaves_existing_file_unchanged(
    failure, load, tmp_path, monkeypatch
):
    def raise_failure(descriptor):
        raise failure

    other, _ = load(read_fixture("joint-v1")), load(read_fixture())
    monkeypatch.setattr(os, "fsync", raise_failure)
    with pytest.raises(type(failure)):
        other.save(tmp_path / "given")
    assert [path.name for path in tmp_path.iterdir()] == ["given"]
    assert (tmp_path / "given").read_bytes() == read_fixture()


def test_invalid_paths_raise_standard_os_errors(load, tmp_path):
    release = load(read_fixture())
    with pytest.raises(FileNotFoundError, match="absent"):
        release.save(tmp_path / "absent" / "release")
    with pytest.raises(IsADirectoryError):
        release.save(tmp_path)
    with pytest.raises(FileNotFoundError):
        load_release(tmp_path / "absent")


@pytest.mark.parametrize(
    "data",
    [
        b"age,sex\n",
        pickle.dumps({}),
        pack_archive([], {}),
        pack_archive({"format": "other"}, {}),
    ],
    ids=["csv", "pickle", "list", "other format"],
)
def test_other_file_format_is_rejected(data, load):
    with pytest.raises(ReleaseFileError, match="not a release"):
        load(data)


def test_truncated_file_is_rejected(load):
    data = read_fixture()
    for length in np.linspace(0, len(data) - 1, 40).astype(int):
        with pytest.raises(ReleaseFileError, match="corrupt"):
            load(data[:length])


def test_flipped_bit_is_rejected_or_changes_nothing(load, tmp_path):
    rng, n_refused = np.random.default_rng(0), 0
    load(read_fixture()).save(tmp_path / "original")
    original = (tmp_path / "original").read_bytes()
    for _ in range(150):
        data = bytearray(original)
        data[rng.integers(len(data))] ^= 1 << rng.integers(8)
        try:
            load(data).save(tmp_path / "again")
        except ReleaseFileError:
            n_refused += 1
        else:
            assert unpack_archive((tmp_path / "again").read_bytes()) == unpack_archive(
                original
            )
    assert n_refused > 75


def test_newer_version_raises_upgrade_error_for_any_content(load):
    newer = {"format": "sksynthbayes release", "version": 4, "a": {"$array": [1, 2]}}
    with pytest.raises(ReleaseFileError, match=r"version 4.*Upgrade"):
        load(pack_archive(newer, {}))


@pytest.mark.parametrize(
    "limit, size",
    [("MAX_FILE_BYTES", 1000), ("MAX_FILE_BYTES", 10**6), ("MAX_JSON_BYTES", 1000)],
)
def test_oversized_file_is_rejected(limit, size, load, monkeypatch):
    contents, members = unpack_archive(read_fixture())
    data = pack_archive(
        contents, members | {"padding": bytes(10**7)}, zipfile.ZIP_DEFLATED
    )
    monkeypatch.setattr(f"sksynthbayes.synthesis.io._archive.{limit}", size)
    with pytest.raises(ReleaseFileError, match=f"limit.* {size:,}"):
        load(data)


def test_release_too_large_to_load_is_not_saved(load, tmp_path, monkeypatch):
    release = load(read_fixture())
    monkeypatch.setattr("sksynthbayes.synthesis.io._archive.MAX_FILE_BYTES", 1000)
    with pytest.raises(ReleaseFileError, match="fewer columns"):
        release.save(tmp_path / "large")
    assert not (tmp_path / "large").exists()


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_member_that_understates_its_size_is_not_unpacked(method, load):
    size = 20_000_000
    data = pack_archive(None, {"release.json": bytes(size)}, method)
    data = data.replace(size.to_bytes(4, "little"), (100).to_bytes(4, "little"))
    tracemalloc.start()
    try:
        with pytest.raises(ReleaseFileError, match="corrupt"):
            load(data)
        assert tracemalloc.get_traced_memory()[1] < size / 10
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "member",
    [
        encode_npy(np.array([{}])),
        encode_npy(np.zeros(3)).replace(b"(3,), }" + b" " * 12, b"(3000000000000,), }"),
        encode_npy(np.zeros(3)).replace(b"(3,), }", b"(3,,   "),
    ],
    ids=["pickled", "huge shape", "broken header"],
)
def test_invalid_array_is_rejected(member, load):
    contents, members = unpack_archive(read_fixture())
    with pytest.raises(ReleaseFileError, match="corrupt"):
        load(pack_archive(contents, members | {"0.npy": member}))


def iter_json_paths(value, path=()):
    """Yield the path of every value, visiting the first and last item of each list."""
    yield path
    if isinstance(value, dict):
        for key in value:
            yield from iter_json_paths(value[key], (*path, key))
    elif isinstance(value, list) and value:
        for index in sorted({0, len(value) - 1}):
            yield from iter_json_paths(value[index], (*path, index))


def iter_mutated_files(kind):
    """Yield a label and the bytes of files that differ from a fixture in one value."""
    contents, members = unpack_archive(read_fixture(kind))
    if contents["generator"]["kind"] == "marginals":
        for key in "cliques", "draws", "tree", "raked", "diagnostics":
            contents["generator"].pop(key, None)  # Of version 1, and not used.
        members = {k: v for k, v in members.items() if f'"{k}"' in json.dumps(contents)}
    for *parents, key in [*iter_json_paths(contents)][1:]:
        for wrong in None, -1, 99, "x", [], "deleted":
            edited = copy.deepcopy(contents)
            parent = reduce(getitem, parents, edited)
            parent[key] = wrong
            if wrong == "deleted":
                del parent[key]
            yield (parents, key, wrong), edited, members
    for name, data in members.items():
        array = np.load(io.BytesIO(data))
        rows = np.atleast_1d(array)
        for i, wrong in enumerate(
            [rows[1:], array[..., None], array * np.nan, -1.0 * array]
        ):
            yield (name, i), contents, members | {name: encode_npy(wrong)}


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "raked-v1"])
@pytest.mark.filterwarnings("ignore:The posterior misses a measurement")
def test_inconsistent_file_is_rejected_or_usable(kind, load):
    every = [*iter_mutated_files(kind)]
    n_refused = 0
    chosen = np.random.default_rng(0).permutation(len(every))[:60]
    for label, contents, members in (every[i] for i in chosen):
        try:
            release = load(pack_archive(contents, members))
        except ReleaseFileError:
            n_refused += 1
        else:
            assert release.sample(3, 0).shape == (3, len(release.domain_)), label
    assert n_refused > 40


def set_first_row(basis, *shares):
    edited = basis.astype(float)
    edited[0] = np.r_[shares, np.zeros(basis.shape[1] - len(shares))]
    return edited


BAD_TABLE_BASES = {
    "distant knots": lambda basis: set_first_row(basis, 0.5, 0, 0.5),
    "three knots": lambda basis: set_first_row(basis, 0.25, 0.5, 0.25),
    "negative": lambda basis: set_first_row(basis, 2, -1),
    "nearly one": lambda basis: set_first_row(basis, 1 - 1e-9),
    "nan": lambda basis: set_first_row(basis, np.nan),
    "unused knot": lambda basis: np.c_[
        basis[:, :-2], basis[:, -2:].sum(1), 0 * basis[:, 0]
    ],
    "fewer codes": lambda basis: basis[1:],
    "more knots": lambda basis: np.c_[basis, basis[:, :1]],
    "three axes": lambda basis: basis[..., None],
}


def find_basis(contents, owner):
    """Return the name of the member with a basis of a column or a measurement."""
    if owner == "column":
        return contents["columns"][0]["basis"]["$array"]
    found = (m for m in contents["measurements"] if m["kind"] == owner and m["bases"])
    return [*found][-2 if owner == "histogram" else 0]["bases"][0]["$array"]


@pytest.mark.parametrize(
    ("owner", "edit"),
    [
        *product(["column", "marginal", "histogram"], BAD_TABLE_BASES),
        *product(["column", "marginal"], ["omitted code"]),
        ("histogram", "divided code"),
        *product(["moments"], ["fewer codes", "more knots", "three axes", "infinite"]),
    ],
)
def test_invalid_basis_is_rejected(owner, edit, load):
    contents, members = unpack_archive(read_fixture())
    name = find_basis(contents, owner)
    edit_basis = BAD_TABLE_BASES | {
        "omitted code": set_first_row,
        "divided code": lambda basis: set_first_row(basis, 0.5, 0.5),
        "infinite": lambda basis: set_first_row(basis, np.inf),
    }
    basis = edit_basis[edit](np.load(io.BytesIO(members[name])))
    with pytest.raises(ReleaseFileError, match="corrupt"):
        load(pack_archive(contents, members | {name: encode_npy(basis)}))


@pytest.mark.parametrize(
    ("n_columns", "shares", "message"),
    [
        (6, [0.5, 0.5], "shared axes"),
        (13, [1.0], "too many columns"),
        (0, [], "no column"),
    ],
)
def test_table_with_a_wrong_number_of_axes_is_rejected(
    n_columns, shares, message, load, tmp_path
):
    fit_synthesizer(np.eye(13, dtype=bool), marginals=[(0,)]).save(tmp_path / "wide")
    contents, members = unpack_archive((tmp_path / "wide").read_bytes())
    table = contents["measurements"][0] | {
        "columns": [*range(n_columns)],
        "values": {"$array": "values"},
        "bases": [{"$array": f"basis{i}"} for i in range(n_columns)],
    }
    contents["measurements"].append(table)
    members["values"] = encode_npy(np.ones([len(shares)] * n_columns))
    members |= {
        f"basis{i}": encode_npy(np.array([shares] * 2)) for i in range(n_columns)
    }
    with pytest.raises(ReleaseFileError, match=message):
        load(pack_archive(contents, members))
