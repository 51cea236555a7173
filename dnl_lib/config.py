"""params.yaml: validate it and resolve a profile's runs."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from dnl_lib import DnlError
from dnl_lib.files import read_yaml
from dnl_lib.settings import DatasetName, Settings, Strict, TrunkName

# Names go into paths, shell commands and LaTeX, so they hold nothing that needs quoting.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,79}$")]
Model = TypeVar("Model", bound=BaseModel)
SCRATCH = "scratch"


class NormalMaps(Strict):
    folder: str
    axes: str
    first: int = 1  # the number in the file name of NYU's first frame


class Profile(Strict):
    generated: bool = False
    datasets: dict[DatasetName, bool]
    trunks: dict[TrunkName, bool]
    probe_trunk: TrunkName
    processes: PositiveInt = 1
    skip: tuple[str, ...] = ()
    recipes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    ladicky: NormalMaps | None = None
    pair_files: dict[DatasetName, str] = Field(default_factory=dict)
    entered: dict[str, Annotated[float, Field(ge=0, le=100)]] = Field(default_factory=dict)


class Entry(BaseModel):
    """A run as written: recipes first, then its own settings."""

    model_config = ConfigDict(extra="allow")
    dataset: DatasetName
    after: str
    recipes: tuple[str, ...] = ()


class Params(Strict):
    profile: Name
    recipes: dict[str, dict[str, Any]]
    runs: dict[Name, Entry]
    profiles: dict[Name, Profile]


@dataclass(frozen=True)
class Run:
    name: str
    settings: Settings
    after: "Run | None"  # whose weights it starts from or, for predicted inputs, whose outputs
    off: str  # why it is not run, or ""


def validate(model: type[Model], values: Any, where: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [
            ": ".join(filter(None, [".".join(map(str, e["loc"])), e["msg"]]))
            .replace("Value error, ", "")
            .replace("Extra inputs are not permitted", "unknown key")
            for e in error.errors()
        ]
        raise DnlError(f"{where}: {'; '.join(problems)}") from None


def require(name: str, known: Any, what: str) -> None:
    if name not in known:
        hint = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, 1))
        raise DnlError(f"Unknown {what}: {name}.{hint}")


def find_root() -> Path:
    """The checkout that holds the working directory."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "params.yaml").is_file():
            return folder
    raise DnlError("No params.yaml here or above: run this inside a dnl checkout.")


def read_params(root: Path) -> Params:
    params = validate(Params, read_yaml(root / "params.yaml"), "params.yaml")
    for recipes in (params.recipes, *(profile.recipes for profile in params.profiles.values())):
        for recipe, values in recipes.items():
            require(recipe, params.recipes, "recipe")
            for key in values:
                require(key, Settings.model_fields, f"key in recipe {recipe}")
    if SCRATCH in params.runs:
        raise DnlError(f"params.yaml: no run may be called {SCRATCH}; `after` uses that word")
    for profile in params.profiles.values():
        for name in profile.skip:
            require(name, params.runs, "run in skip")
    return params


def resolve(params: Params, profile_name: str) -> dict[str, Run]:
    """Every run of a profile, each after the run that it needs."""
    require(profile_name, params.profiles, "profile")
    profile = params.profiles[profile_name]
    runs: dict[str, Run] = {}

    def visit(name: str, waiting: tuple[str, ...] = ()) -> Run:
        if name in waiting:
            raise DnlError(f"Run {name} comes after itself: {' → '.join((*waiting, name))}")
        if name not in runs:
            entry, after = params.runs[name], None
            if entry.after != SCRATCH:
                require(entry.after, params.runs, f"run in runs.{name}.after")
                after = visit(entry.after, (*waiting, name))
            settings = _settings(name, entry, after, params, profile)
            runs[name] = Run(name, settings, after, _why_off(name, settings, after, profile))
        return runs[name]

    for name in params.runs:
        visit(name)
    return runs


def _settings(
    name: str, entry: Entry, after: Run | None, params: Params, profile: Profile
) -> Settings:
    values: dict[str, Any] = {}
    for recipes in (params.recipes, profile.recipes):
        for recipe in entry.recipes:
            require(recipe, params.recipes, f"recipe in runs.{name}")
            values |= recipes.get(recipe, {})
    values |= entry.model_dump(exclude={"after", "recipes"})

    if values.get("inputs") == "predicted":
        if not after or not {"depth", "normals"} <= set(after.settings.tasks):
            raise DnlError(f"runs.{name}: predicted inputs come `after` a depth and normals run")
    elif after:
        values = after.settings.model_dump() | values
    if values.get("trunk") == "probe":
        values["trunk"] = profile.probe_trunk
    if values.get("scales") in ([2], [2, 3]):
        values["trunk"] = None
    if not profile.datasets.get("nyu_raw") or entry.dataset != "nyu":
        values["raw_per_scene"] = 0

    settings = validate(Settings, values, f"params.yaml: runs.{name}")
    if 3 in settings.scales and not after:
        raise DnlError(f"runs.{name}: scale 3 trains `after` a run of the coarser scales")
    if after and settings.score_on == "val" and "val" in after.settings.training_splits:
        raise DnlError(f"runs.{name}: score_on is val, but {after.name} trains on those scenes")
    return settings


def _why_off(name: str, settings: Settings, after: Run | None, profile: Profile) -> str:
    if not profile.datasets.get(settings.dataset):
        return f"needs the {settings.dataset} data set"
    if settings.trunk and not profile.trunks.get(settings.trunk):
        return f"needs the {settings.trunk} trunk"
    if name in profile.skip:
        return f"needs {name} taken off the profile's skip list"
    return after.off if after else ""
