import struct

import numpy as np
import pytest
from PIL import ExifTags, Image

from dnl_lib import DnlError
from dnl_lib.prediction import photos
from dnl_lib.prediction.photos import choose_camera, read_photo

UPRIGHT = np.zeros((60, 40, 3), np.uint8)
UPRIGHT[:20, :20] = 255


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(tmp_path, suffix, orientation):
    turned = UPRIGHT.transpose(1, 0, 2) if orientation > 4 else UPRIGHT
    flips = {2: [1], 3: [0, 1], 4: [0], 6: [0], 7: [0, 1], 8: [1]}.get(orientation, [])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.flip(turned, flips)).save(
        path := tmp_path / f"a.{suffix}", exif=exif.tobytes()
    )
    pixels, _ = read_photo(path)
    assert pixels.shape == UPRIGHT.shape and np.abs(pixels - UPRIGHT.astype(int)).mean() < 3


@pytest.mark.parametrize(
    ("mode", "suffix"), [("CMYK", "jpg"), ("CMYK", "tiff"), ("P", "png"), ("RGBA", "png")]
)
def test_red_stays_red(tmp_path, mode, suffix):
    Image.new("RGB", (8, 8), "red").convert(mode).save(path := tmp_path / f"a.{suffix}")
    assert np.abs(read_photo(path)[0] - np.array([255, 0, 0])).max() < 4


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_16_bit_grey_is_scaled_not_clipped(tmp_path, suffix):
    Image.fromarray(np.array([[0, 32768, 65535]], np.uint16)).save(path := tmp_path / f"a.{suffix}")
    assert read_photo(path)[0].tolist() == [[[0] * 3, [128] * 3, [255] * 3]]


def test_an_odd_exif_tag_does_not_stop_the_turn(tmp_path):
    tags = struct.pack("<HHIIHHI4s", 0x0112, 3, 1, 6, 0x011A, 2, 3, b"72")  # resolution as text
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    Image.new("RGB", (60, 40)).save(tmp_path / "a.jpg", exif=exif)
    assert read_photo(tmp_path / "a.jpg")[0].shape == (60, 40, 3)


def test_arrays_and_transparency():
    assert read_photo(np.full((2, 2), 0.5))[0].tolist() == [[[128] * 3] * 2] * 2
    assert (read_photo(np.zeros((2, 2, 4), np.uint8))[0] == 255).all()
    for bad in (np.zeros((3, 8, 8)), np.full((8, 8), 200.0), np.full((8, 8), np.nan)):
        with pytest.raises(DnlError):
            read_photo(bad)


def test_truncated_and_oversized_files_are_named(tmp_path, room, monkeypatch):
    Image.fromarray(room.image).save(path := tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(DnlError, match=r"cut\.jpg.*truncated"):
        read_photo(path)
    monkeypatch.setattr(photos, "MAX_PIXELS", 100)
    with pytest.raises(DnlError, match=r"cut\.jpg is 160×120; the limit"):  # before decoding
        read_photo(path)


def test_the_camera_comes_from_the_option_then_exif_then_the_default(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 24
    Image.new("RGB", (360, 240)).save(tmp_path / "a.jpg", exif=exif)
    size, focal = (240, 360), read_photo(tmp_path / "a.jpg")[1]
    assert choose_camera(size, focal, 90, None)[0] == pytest.approx((180, 180, 179.5, 119.5))
    assert choose_camera(size, focal, None, "300, 310, 1, 2")[0] == (300, 310, 1, 2)
    assert choose_camera(size, focal, None, None)[0].fx == pytest.approx(240, abs=0.1)
    assert choose_camera((480, 640), None, None, None)[0].fx == pytest.approx(519, abs=1)


def test_a_focal_length_in_millimetres_warns():
    with pytest.warns(UserWarning, match="implausible.*millimetres"):
        choose_camera((4000, 6000), None, None, (18, 18, 3000, 2000))
