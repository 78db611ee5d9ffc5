"""The directory that `Release.export` writes."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

import pandas as pd

from ..._utils.files import PathLike, create_directory_atomically
from ...domain.schema import Codec
from ...privacy.accounting.statement import PrivacyStatement
from ._columns import ExportColumn, build_code_book
from ._formats import FORMATS, write_csv


class _ScriptTemplate(Template):
    delimiter = "@"  # R and Stata both use the dollar sign.


def _write_template(directory: Path, name: str, fields: dict[str, object]) -> None:
    text = (files(__package__) / "templates" / name).read_text("utf-8")
    (directory / name).write_text(_ScriptTemplate(text).substitute(fields), "utf-8")


def write_export(
    path: PathLike,
    extension: str,
    datasets: Sequence[pd.DataFrame],
    codecs: Sequence[Codec],
    size_ratio: float,
    privacy: PrivacyStatement,
) -> None:
    """Write `datasets`, whose columns have `codecs`, and the files that explain them.

    No name or level enters a script: the scripts read those from the files.
    """
    file_format = FORMATS[extension]
    names = [str(codec.name) for codec in codecs]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"Two columns are named {duplicates[0]!r} when written as text. Leave one "
            "out of columns."
        )
    columns = [*map(ExportColumn, codecs)]
    variables = file_format.convert_names(names)
    fields = {
        "n_datasets": len(datasets),
        "size_ratio": size_ratio,
        "extension": extension,
        "r_reader": file_format.r_reader,
        "stata_reader": file_format.stata_reader,
    }
    with create_directory_atomically(path) as directory:
        for number, dataset in enumerate(datasets, 1):
            rows = {
                variable: column.convert_values(dataset[column.codec.name])
                for variable, column in zip(variables, columns, strict=True)
            }
            file_format.write_dataset(
                directory / f"synthetic_{number}.{extension}",
                pd.DataFrame(rows),
                columns,
            )
        write_csv(directory / "codebook.csv", build_code_book(columns, variables))
        (directory / "privacy.txt").write_text(f"{privacy}\n", "utf-8")
        _write_template(directory, "README.txt", fields)
        _write_template(directory, "combine.R", fields)
        if file_format.stata_reader:
            _write_template(directory, "combine.do", fields)
