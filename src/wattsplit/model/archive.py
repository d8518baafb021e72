"""A model, and its one file: a zip of `card.json` and each network's graph and weights."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self, SupportsIndex

from pydantic import ValidationError

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.files import StrPath, atomic_output
from wattsplit.model.card import FORMAT_VERSION, Card
from wattsplit.model.graph import check_graph
from wattsplit.model.judges import Judges, builtin_judges
from wattsplit.model.migration import upgraded
from wattsplit.model.network import Network, OnnxNetwork

MAX_BYTES = 256 << 20  # unpacked
BUILTIN = Path(__file__).parent / "builtin" / "home.wattsplit"
_CARD, _GRAPH, _WEIGHTS = "card.json", "network-{}.onnx", "network-{}.safetensors"
_SURVEY = "network-{}.survey.onnx"


@dataclass(frozen=True, eq=False)
class Model:
    """One or more networks, and the card that describes them.

    Get one from `load_model`, `train`, `teach` or `Split.named`.

    Attributes:
        card: Its method, appliances, held-out scores, training data and credits.
        networks: What computes the estimates.
        sources: The files that it came from, which no output may overwrite.
    """

    card: Card
    networks: tuple[Network, ...]
    sources: tuple[Path, ...] = field(default=())
    other_judges: Judges | None = None  # in place of the built-in ones, for a recipe; never saved

    @classmethod
    def of(cls, networks: Iterable[Network], sources: Iterable[Path] = (), **card: Any) -> Self:
        """Return a model of these networks. `card` has the other fields of its `Card`."""
        networks = tuple(networks)
        fields = card | {"networks": tuple(network.card for network in networks)}
        return cls(Card.model_validate(fields), networks, tuple(sources))

    def with_networks(self, networks: Iterable[Network], **changes: Any) -> Self:
        """Return the model with other networks, and with `changes` to its card."""
        fields = {name: value for name, value in self.card if name != "networks"}
        model = self.of(networks, self.sources, **fields | changes)
        return replace(model, other_judges=self.other_judges)

    @property
    def appliances(self) -> list[str]:
        """The names of the appliances that it knows."""
        return list(self.card.appliances)

    @property
    def surveyor(self) -> OnnxNetwork | None:
        """The network that surveys a whole file, if the model has one."""
        return next(
            (n for n in self.networks if isinstance(n, OnnxNetwork) and n.card.survey), None
        )

    @property
    def judges(self) -> Judges:
        """The networks of the second look."""
        return self.other_judges or builtin_judges()

    @property
    def looks_again(self) -> bool:
        """Whether it takes a second look: the built-in model does, and those made from it."""
        return bool(self.surveyor or self.other_judges)

    @property
    def digest(self) -> str:
        """A hash of all that splits, for telling whether a stored result still holds."""
        judges = self.judges.arrays.values() if self.looks_again else ()
        content = [self.networks_digest.encode(), *(layer.tobytes() for layer in judges)]
        return hashlib.sha256(b"".join(content)).hexdigest()

    @cached_property
    def networks_digest(self) -> str:
        """A hash of the card and the networks."""
        digest = hashlib.sha256(self.card.model_dump_json().encode())
        for network in self.networks:
            if isinstance(network, OnnxNetwork):
                digest.update(network.graph)
                digest.update(network.survey_graph)
        return digest.hexdigest()

    def save(self, path: StrPath) -> None:
        """Write the model to a file, whole or not at all. The same model gives the same bytes.

        Args:
            path: The file's exact name, which by custom ends in `.wattsplit`.

        Raises:
            WattsplitError: `path` is an input or cannot be written, or the model is a baseline's.
        """
        members = {_CARD: self.card.model_dump_json(indent=2).encode()}
        for number, network in enumerate(self.networks):
            if not isinstance(network, OnnxNetwork):
                raise WattsplitError(
                    f"{self.card.method} is a baseline, with no model file. Use another method."
                )
            members[_GRAPH.format(number)] = network.graph
            members[_WEIGHTS.format(number)] = network.weights
            if network.card.survey:
                members[_SURVEY.format(number)] = network.survey_graph
        with atomic_output(path, self.sources) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in members.items():
                stored = name.endswith(".safetensors")  # they hardly shrink, and are slow to unpack
                packing = zipfile.ZIP_STORED if stored else zipfile.ZIP_DEFLATED
                archive.writestr(zipfile.ZipInfo(name), content, packing)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Send the built-in model by name, so that a worker opens it once for all its tasks."""
        is_builtin = self.sources == (BUILTIN,) and self is builtin_model()
        return (builtin_model, ()) if is_builtin else super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return f"<Model {self.card.method}: {', '.join(self.appliances)}>"


def load_model(path: StrPath | None = None) -> Model:
    """Open a model file. No code in it runs, and no other file is read.

    Args:
        path: The file. The default is the built-in model for homes.

    Raises:
        WattsplitError: The file is missing, damaged, too large, or from a later wattsplit.
    """
    return builtin_model() if path is None else _open(Path(path), trusted=False)


@cache
def builtin_model() -> Model:
    """Return the model for homes that ships in the package."""
    return _open(BUILTIN, trusted=True)  # checking imports onnx, which would slow every start


def _open(path: Path, trusted: bool) -> Model:
    if not path.is_file():
        raise WattsplitError(f"there is no model file {path}. Check the path, or train one.")
    try:
        with zipfile.ZipFile(path) as archive:
            card, networks = _unpack(archive, path)
        if not trusted:
            for network in networks:
                check_graph(network.graph)
                if network.card.survey:
                    check_graph(network.survey_graph)
    except WattsplitError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError) as error:
        raise WattsplitError(
            f"{path} is damaged or is no wattsplit model ({_cause(error)}). "
            f"Copy it again, or make one with {wording.command('train')}."
        ) from error
    return Model(card, networks, (path,))


def _unpack(archive: zipfile.ZipFile, path: Path) -> tuple[Card, tuple[OnnxNetwork, ...]]:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MB")

    def read(name: str) -> bytes:
        if name not in archive.namelist():
            raise ValueError(f"it holds no {name}")
        member = archive.getinfo(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is packed in an unknown way")
        with archive.open(member) as content:
            return content.read(member.file_size + 1)  # bounded, whatever the stream holds

    fields = json.loads(read(_CARD))
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("its card has no format version")
    if version > FORMAT_VERSION:
        raise WattsplitError(
            f"{path} has model format {version}, and this wattsplit reads up to "
            f"{FORMAT_VERSION}. Upgrade wattsplit."
        )
    card = Card.model_validate(upgraded(fields))
    return card, tuple(
        OnnxNetwork(
            network,
            read(_GRAPH.format(number)),
            read(_WEIGHTS.format(number)),
            read(_SURVEY.format(number)) if network.survey else b"",
        )
        for number, network in enumerate(card.networks)
    )


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"its card's {'.'.join(map(str, first['loc'])) or 'networks'}: {first['msg']}"
    return str(error)
