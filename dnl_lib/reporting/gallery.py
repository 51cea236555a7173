"""Pictures of what trained runs predict. Nothing here trains."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from dnl_lib import metrics
from dnl_lib.data.frames import Maps, resize
from dnl_lib.data.sample import VOID
from dnl_lib.errors import DnlError
from dnl_lib.experiment.assembly import split_of
from dnl_lib.experiment.examples import WIDTH, decode, load_photo, photos_for
from dnl_lib.experiment.scores import load_examples, load_statistics
from dnl_lib.experiment.shipping import usable_weights
from dnl_lib.geometry.camera import Camera
from dnl_lib.inference.frames import predict_split
from dnl_lib.models.files import load
from dnl_lib.reporting.formats import Text, escape
from dnl_lib.reporting.pictures import Facing, Labelled, Panel, Picture, Scaled, choose, show
from dnl_lib.reporting.results import Results
from dnl_lib.settings import Spec

Arrays = dict[str, np.ndarray]  # H×W or H×W×3 maps, by the names of `Sample`
EVERY_PHOTO = "all"
CREDIT = "Credit for the photos: photos/README.md"


class Gallery:
    """Photos come with the predictions saved in a profile's scores; test frames need its weights.

    A profile of generated rooms saves none, so its photos show the `laptop` profile's networks.
    """

    def __init__(self, results: Results, test_frames: bool = False) -> None:
        self.results, self.shows_test_frames = results, test_frames
        self.real = Results("laptop") if results.project.profile.generated else results
        self._saved = cache(self._load)

    def _load(self, run: str) -> dict[str, bytes]:
        path = self.real.project.archive.published(run)
        return load_examples(path) if run in self.real.records else {}

    def _spec(self, run: str) -> Spec:
        return self.real.project.runs[run].recipe.spec

    def photo(self, name: str) -> Arrays:
        """At the size of the saved predictions, with its camera and any truth."""
        maps = load_photo(self.real.project.photos, name)
        height, width = maps["image"].shape[1:]
        return _arrays(resize(maps, (round(WIDTH * height / width), WIDTH)))

    def saved(self, run: str, photo: str, output: str) -> np.ndarray | None:
        data = self._saved(run).get(f"{photo}/{output}")
        return decode(output, data) if data else None

    def photos(self, output: str, runs: Sequence[str], photo: str = EVERY_PHOTO) -> Picture:
        """A row for each photo and a column for each run. `output` may be `normals_from_depth`."""
        rows = []
        for name in self.photo_names(runs) if photo == EVERY_PHOTO else [photo]:
            maps = [self.saved(run, name, output) for run in runs]
            specs = [self._spec(run) for run in runs]
            metres = [m for m, spec in zip(maps, specs) if m is not None and not spec.relative]
            limits = _range(np.stack(metres)) if output == "depth" and metres else None
            row: dict[str, Panel] = {"Photo": self.photo(name)["image"]}
            for run, values, spec in zip(runs, maps, specs):
                row[self.real.label(run)] = _panel(output, values, spec, limits)
            rows.append(row)
        return show(rows, self.caption)

    @property
    def caption(self) -> str:
        return f"Our networks of the {self.real.project.name} profile. {CREDIT}"

    def photo_names(self, runs: Sequence[str]) -> list[str]:
        """Those that all of these runs take."""
        lists = [photos_for(self._spec(run)) for run in runs]
        return [name for name in lists[0] if all(name in others for others in lists)]

    def browse(self, output: str, runs: Sequence[str]) -> choose:
        """`photos`, with a menu for the photo."""
        names = [EVERY_PHOTO, *self.photo_names(runs)]
        return choose(lambda photo: self.photos(output, runs, photo), photo=names)

    def browse_classes(self, runs: Sequence[str]) -> choose:
        """Where each run sees one class, with menus for the photo and the class."""
        names, photos = self._spec(runs[0]).class_names, self.photo_names(runs)

        def draw(photo: str, class_: str) -> Picture:
            row: dict[str, Panel] = {"Photo": (image := self.photo(photo)["image"])}
            for run in runs:
                labels = self.saved(run, photo, "labels")
                row[self.real.label(run)] = (
                    "not trained" if labels is None else lit(image, labels == names.index(class_))
                )
            return show([row], f"Lit where the network says “{class_}”\n{self.caption}")

        seen = self.saved(runs[-1], photos[0], "labels")
        counts = np.bincount(np.ravel([0] if seen is None else seen), minlength=len(names))
        return choose(
            draw, photo=photos, class_=[names[i] for i in np.argsort(-counts, kind="stable")]
        )

    def test_frames(self, protocol: str, run: str) -> Picture | Text:
        """The run's best, median and worst test frames by a protocol, with truth and errors."""
        if not self.shows_test_frames:
            return Text(
                "The data sets' pictures are not ours to share, so none is stored here. To see the "
                "best, median and worst frames beside their truth, train the run and set "
                "`test_frames = True`, or open `reports/<profile>/notebooks`."
            )
        project = self.results.project
        try:
            path = usable_weights(project, project.run(run))
            if not (path and protocol in self.results.scores(run)):
                raise DnlError(f"Run `dnl run {run} --profile {project.name}`.")
            network, materials = load(path), project.materials(project.runs[run])
            split = split_of(
                project.runs[run], network, materials, self.results.records[run]["split"]
            )
        except DnlError as error:
            return Text(f"No test frames for {escape(self.results.name(run))}. {escape(error)}")
        errors = _image_errors(load_statistics(project.archive.published(run))[0][protocol])
        order = [index for index in np.argsort(errors).tolist() if np.isfinite(errors[index])]
        chosen = {"Best": order[0], "Median": order[len(order) // 2], "Worst": order[-1]}
        output = "depth" if protocol == "relative" else protocol.rstrip("0123456789")
        rows = []
        for rank, (index, placed) in zip(chosen, predict_split(network, split, [*chosen.values()])):
            truth = _arrays(split[index])
            ours = placed.at(output, truth["image"].shape, channels_last=True)
            panels = against_truth(output, ours, truth, network.spec)
            titles = f"{rank}: {split.column('name')[index]}", self.results.label(run), "Truth"
            rows.append(dict(zip(titles, [truth["image"], *panels[:2]])) | {"Error": panels[2]})
        toy = "Generated rooms, and a toy network with a random trunk"
        return show(
            rows, toy if project.profile.generated else f"{split.dataset.about.name} test frames"
        )


def against_truth(output: str, ours: np.ndarray, truth: Arrays, spec: Spec) -> list[Panel]:
    """Our map, the true one, and the error. Relative depth first gets its best scale and shift."""
    if output == "labels":
        wrong = np.where(truth["labels"] == VOID, np.nan, 100.0 * (ours != truth["labels"]))
        both = [Labelled(labels, spec.class_names) for labels in (ours, truth["labels"])]
        return [*both, Scaled(wrong, "%", (0, 100), "Reds")]
    if output != "depth":
        true = np.where(truth["normals_mask"][..., None], truth["normals"].astype(float), np.nan)
        return [
            Facing(ours),
            Facing(true),
            Scaled(metrics.angles(ours.T, true.T).T, "°", (0, 60), "Reds"),
        ]
    mask, true = truth["depth_mask"], np.where(truth["depth_mask"], truth["depth"], np.nan)
    ours = np.polyval(np.polyfit(ours[mask], true[mask], 1), ours) if spec.relative else ours
    error = Scaled(100 * (ours / true - 1), "%", (-50, 50), "RdBu")
    return [Scaled(ours, " m", _range(true)), Scaled(true, " m", _range(true)), error]


def lit(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """An H×W×3 photo in which whatever the H×W mask holds is brighter than all the rest."""
    return np.where(mask[..., None], image // 2 + 128, image // 4)


def camera_of(maps: Arrays) -> Camera:
    return Camera(*maps["camera"].tolist())


def _panel(
    output: str, values: np.ndarray | None, spec: Spec, limits: tuple[float, float] | None
) -> Panel:
    if values is None:
        return "no saved prediction"
    if output == "depth":
        return Scaled(values) if spec.relative else Scaled(values, " m", limits)
    return Labelled(values, spec.class_names) if output == "labels" else Facing(values)


def _range(depth: np.ndarray) -> tuple[float, float]:
    low, high = np.nanpercentile(depth, [1, 99])
    return low, high


def _image_errors(statistics: metrics.Statistics) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # NaN for an image without truth
        if "confusion" in statistics:
            confusion = statistics["confusion"]
            return 1 - confusion.trace(0, 1, 2) / confusion.sum((1, 2))
        if "pixels" in statistics:
            return statistics["mean_angle"] / statistics["pixels"]
        return statistics["abs_rel"] / statistics["images"]


def _arrays(maps: Maps) -> Arrays:
    return {key: (v.permute(1, 2, 0) if v.ndim == 3 else v).numpy() for key, v in maps.items()}
