from torch import nn

import dnl_lib


class Tiny(nn.Sequential):
    def __init__(self) -> None:
        layers = nn.Conv2d(3, 32, 8, 4, 2), nn.ReLU(), nn.Conv2d(32, 32, 5, 1, 2), nn.ReLU()
        super().__init__(*layers, nn.Conv2d(32, 1 + 13, 5, 1, 2))

    def forward(self, batch: dict) -> dict:
        maps = super().forward(batch["image"] / 128 - 1)  # the image is B×3×H×W, in 0…255
        return {"depth": maps[:, 0].exp(), "labels": maps[:, 1:]}  # metres; class scores


data = dnl_lib.load_dataset("nyu", classes=13, generated=True)  # or the real thing, without it
model = dnl_lib.fit(Tiny(), data, steps=200, frame=(96, 128), crop=(88, 120), rate=3e-3)
print(dnl_lib.evaluate(model, data))  # each metric, with its 95% interval
dnl_lib.save(model, "tiny.safetensors")

photo = data.split("test")[0]["image"].permute(1, 2, 0).numpy()  # or a path
prediction = dnl_lib.predict(photo, dnl_lib.load("tiny.safetensors", Tiny()))
prediction.cloud().save("room.ply")
