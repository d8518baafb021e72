"""A site as a folder: `mains.*`, and a file for each load."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.formats.containers import Document, is_clutter, open_documents, stem_of
from wattsplit.formats.options import Options
from wattsplit.formats.overlaps import ChannelSet
from wattsplit.formats.registry import Reader, read_document
from wattsplit.formats.vocabulary import meaning_of
from wattsplit.readings import is_appliance
from wattsplit.readings.channel import Channel
from wattsplit.readings.columns import EXPORT, METER


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in path.iterdir() if file.is_file() and not is_clutter(file.name)]
    files.sort(key=lambda file: (file.stem, file.name))  # "usage (1)" was saved after "usage"
    if not files:
        raise WattsplitError(f"{path} has no meter files in it. Give the folder that does.")
    return files


def is_mains(name: str) -> bool:
    """`mains_kw_2024.csv` is a site's mains. `Mains Road 4.csv` is a meter like its neighbours."""
    stem = stem_of(name)
    named = re.match(r"(?i)mains(?![a-z])", stem)
    return bool(named) and all(word.isdigit() for word in meaning_of(stem).unknown)


def _read_load(document: Document, load: str, options: Options) -> list[ChannelSet]:
    """Read a file of a site's folder as one appliance, named after the file."""
    if not is_appliance(load):
        raise WattsplitError(
            f'{document.name}: "{load}" cannot name an appliance. Rename the file.'
        )
    own = replace(options, meter=None, column=None, kind=None, plugs=True, overrule=False)
    own = replace(own, multiplier=None, is_load=True)
    tables = []
    for table in read_document(document, own):
        metered = [c for c in table.channels if c.column in METER]
        loads = [c for c in table.channels if is_appliance(c.column)]
        if metered or len(loads) == 1:
            loads = [_as_load(channel, load) for channel in metered or loads]
        tables.append(ChannelSet(table.name, loads))
    return tables


def _as_load(channel: Channel, load: str) -> Channel:
    generates = meaning_of(load).flow == "production" and np.nansum(channel.values) > 0
    sign = -1 if channel.column == EXPORT or generates else channel.sign
    return replace(channel, column=load, sign=sign)


def readers_of(files: list[Path], in_folder: bool) -> Iterator[Reader[ChannelSet]]:
    """Yield a reader for each file. Beside `mains.*` in a folder or zip, the others are loads."""
    has_mains = in_folder and any(is_mains(file.name) for file in files)
    for file in files:
        documents = list(open_documents(file))
        is_site = len(documents) > 1 and any(is_mains(document.name) for document in documents)
        for document in documents:
            name = document.name if is_site else file.name
            if (is_site or has_mains) and not is_mains(name):
                yield partial(_read_load, document, stem_of(name))
            else:
                yield partial(read_document, document)
