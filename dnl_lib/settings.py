"""Everything that defines one run. Defaults are those of Eigen & Fergus."""

from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

DatasetName = Literal["nyu", "nyu_raw", "siftflow", "voc", "kitti", "snow"]
TrunkName = Literal["alexnet", "vgg", "dinov2"]
Task = Literal["depth", "normals", "labels"]
Share = Annotated[float, Field(ge=0, lt=1)]
Size = tuple[PositiveInt, PositiveInt]  # height, width

GROUND_TRUTH = {
    "nyu": {"depth", "normals", "labels"},
    "siftflow": {"labels"},
    "voc": {"labels"},
    "kitti": {"depth", "normals"},
    "snow": {"depth", "normals"},  # depth is trained and scored through its normals
}
CLASS_COUNTS = {"nyu": (4, 13, 40), "siftflow": (33,), "voc": (21,)}
SMALLEST_CROP = {"alexnet": 63, "vgg": 36, "dinov2": 14}


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )


class Settings(Strict):
    """One resolved entry of `runs` in params.yaml; docs/extending.md explains each key."""

    # Data
    dataset: DatasetName
    tasks: Annotated[tuple[Task, ...], Field(min_length=1)]
    classes: int | None = None
    inputs: Literal["rgb", "measured", "predicted"] = "rgb"
    frame: Size | PositiveInt = (240, 320)  # what images are resized to, or their short side
    crop: Size = (228, 304)  # what the network sees of the frame
    views: PositiveInt | None = None  # fixed views of each image; None: a new one every time
    raw_per_scene: NonNegativeInt = 0
    holdout: bool = False

    # Network
    network: Literal["multiscale", "hourglass", "modern", "mean"] = "multiscale"
    scales: tuple[int, ...] = (1, 2)
    trunk: TrunkName | None = None
    pretrained: bool = True
    frozen: bool = False
    trunk_width: PositiveFloat = 1
    width: PositiveFloat = 1
    hidden: PositiveInt = 4096
    bottleneck: PositiveInt | None = None
    dropout: Share = 0.5
    feature_dropout: Share = 0
    joint_filters: bool = False
    residual: bool = False

    # Loss
    depth_loss: Literal["eigen", "absolute", "ordinal", "ordinal_2016"] = "eigen"
    normals_loss: Literal["dot", "chord", "angle_based", "depth_based"] = "dot"
    depth_weight: NonNegativeFloat = 1
    gradient_weight: NonNegativeFloat = 1
    normals_weight: NonNegativeFloat = 1
    balance: NonNegativeFloat = 0  # exponent on the median-frequency class weights
    margin: PositiveFloat = 1
    pairs: PositiveInt = 800
    sparse_normals: PositiveInt | None = None
    one_loss_per_image: bool = False

    # Schedule
    optimizer: Literal["sgd", "adamw", "rmsprop"] = "sgd"
    schedule: Literal["step", "cosine", "constant"] = "step"
    rate: PositiveFloat = 1
    decay: NonNegativeFloat = 0.05
    steps: NonNegativeInt = 2_500_000
    batch: PositiveInt = 16
    accumulate: PositiveInt = 1
    seed: NonNegativeInt = 0
    precision: Literal["auto", "float32"] = "auto"
    compile: bool = False

    # Scoring
    score_on: Literal["test", "val"] = "test"
    ordinal_scores: bool = False
    training_scores: bool = False

    @property
    def relative(self) -> bool:
        """Whether predicted depth is known only up to its ordering, not in metres."""
        return self.depth_loss.startswith("ordinal")

    @property
    def caches_features(self) -> bool:
        return bool(self.trunk and self.frozen and self.views) and isinstance(self.frame, tuple)

    @property
    def training_splits(self) -> tuple[str, ...]:
        return ("train",) if self.holdout or self.score_on == "val" else ("train", "val")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        frame = self.frame if isinstance(self.frame, tuple) else (self.frame, self.frame)
        counts = CLASS_COUNTS.get(self.dataset, ())
        multiscale, modern = self.network == "multiscale", self.network == "modern"
        scales = [(1, 2), (1, 2, 3), *([(1,), (2,), (2, 3)] if multiscale else [])]
        trunks = ["dinov2"] if modern else ["alexnet", "vgg"]
        multiple = {"modern": 14, "hourglass": 16}.get(self.network, 1)
        smallest = SMALLEST_CROP.get(self.trunk or "", 16)
        from_depth = self.normals_loss.endswith("_based")
        rules = {
            f"tasks: {self.dataset} has no ground truth for {list(self.tasks)}": (
                set(self.tasks) <= GROUND_TRUTH.get(self.dataset, set())
            ),
            f"classes: {self.dataset} has {' or '.join(map(str, counts))}": (
                "labels" not in self.tasks or self.classes in counts
            ),
            f"scales: choose one of {[list(choice) for choice in scales]}": self.scales in scales,
            f"trunk: scale 1 of this network needs {' or '.join(trunks)}": (
                not (multiscale or modern) or 1 not in self.scales or self.trunk in trunks
            ),
            "trunk_width: pretrained trunks have width 1 (dinov2-base has 2)": (
                not (self.trunk and self.pretrained) or self.trunk_width in (1, 1 + modern)
            ),
            "crop: must fit in the frame": all(c <= f for c, f in zip(self.crop, frame)),
            f"crop: sides must be at least {smallest}": min(self.crop) >= smallest,
            f"crop: sides must be multiples of {multiple}": (
                all(side % multiple == 0 for side in self.crop)
            ),
            "inputs: depth and normals enter only multiscale networks that label nyu": (
                self.inputs == "rgb"
                or (multiscale and self.dataset == "nyu" and self.tasks == ("labels",))
            ),
            "views: ordinal pairs are fixed to whole, unaugmented frames, so views must be 1": (
                not self.relative or (self.views == 1 and self.crop == self.frame)
            ),
            "normals_loss: this one needs the depth task": not from_depth or "depth" in self.tasks,
            "accumulate: must divide batch": self.batch % self.accumulate == 0,
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise ValueError("; ".join(broken))
        return self
