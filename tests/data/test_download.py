import hashlib
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dnl_lib import DnlError
from dnl_lib.data.download import Remote, describe_origin, fetch
from dnl_lib.datasets import kitti, snow
from dnl_lib.files import remembered_sha256

BODY = bytes(range(256)) * 1024
SHA = hashlib.sha256(BODY).hexdigest()


class Mirror(BaseHTTPRequestHandler):
    """The first folder of the path chooses how the server behaves."""

    def do_GET(self):
        mood, start = self.path.split("/")[1], int(self.headers["Range"][6:-1])
        self.server.requests.append((mood, start))
        if mood == "dead":
            return self.send_error(404)
        body = {"wrong": BODY[::-1], "rangeless": BODY}.get(mood, BODY[start:])
        self.send_response(200 if mood in ("rangeless", "wrong") else 206 if body else 416)
        self.send_header("Content-Length", len(body))
        self.send_header(
            "Content-Range", f"bytes {f'{start}-{len(BODY) - 1}' if body else '*'}/{len(BODY)}"
        )
        self.send_header("Content-Type", "text/html" if mood == "login" else "application/zip")
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if mood == "flaky" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests = []
        server.remote = lambda *moods: Remote(
            "set.zip", tuple(f"http://127.0.0.1:{server.server_port}/{m}/" for m in moods), SHA
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_bad_mirrors_are_passed_over(server, tmp_path):
    assert fetch(server.remote("dead", "login", "wrong", "good"), tmp_path).read_bytes() == BODY


@pytest.mark.parametrize("second", ["good", "rangeless"])
def test_a_broken_download_resumes_and_never_has_the_final_name(server, tmp_path, second):
    with pytest.raises(DnlError):
        fetch(server.remote("flaky"), tmp_path)
    assert not (tmp_path / "set.zip").exists()
    assert fetch(server.remote(second), tmp_path).read_bytes() == BODY
    assert server.requests[-1] == (second, len(BODY) // 2)


def test_a_download_killed_at_its_last_byte_is_finished(server, tmp_path):
    (tmp_path / "set.zip.partial").write_bytes(BODY)
    assert fetch(server.remote("good"), tmp_path).read_bytes() == BODY


def test_a_dead_link_names_the_file_and_its_folder(server, tmp_path):
    with pytest.raises(DnlError, match=rf"set\.zip. Put it in {tmp_path}"):
        fetch(server.remote("dead"), tmp_path)


def test_free_space_is_checked_first(server, tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with pytest.raises(DnlError, match="is free"):
        fetch(server.remote("good"), tmp_path)


def test_a_file_already_there_is_used_and_said_to_be_unofficial(server, tmp_path):
    (path := tmp_path / "set.zip").write_bytes(b"mine")
    assert fetch(server.remote("good"), tmp_path).read_bytes() == b"mine" and not server.requests
    assert "differs" in origin(path, server.remote())
    path.write_bytes(BODY)
    assert origin(path, server.remote()) == "official files"


def origin(path, remote):
    return describe_origin({path: remote}, remembered_sha256([path], path.with_name("hashes.json")))


def test_without_a_checksum_a_file_is_official_by_its_size_or_if_we_fetched_it(server, tmp_path):
    unsummed = replace(server.remote("good"), sha256=None)
    path = fetch(unsummed, tmp_path)
    assert origin(path, unsummed) == "official files"
    (copy := tmp_path / "copy.zip").write_bytes(BODY)
    assert origin(copy, unsummed) == "files with no official checksum"
    assert origin(copy, replace(unsummed, size=len(BODY))) == "official files"
    path.write_bytes(b"edited")
    assert "differs" in origin(path, unsummed)


def test_kitti_needs_consent_and_snow_needs_the_user(own_downloads):
    (own_downloads / "kitti/2011_09_26_drive_0001_sync.zip").unlink()
    with pytest.raises(DnlError, match=r"drive_0001_sync\.zip.*accept the terms"):
        kitti.obtain(own_downloads / "kitti")
    with pytest.raises(DnlError, match=r"SNOW_images\.tar\.gz.*nowhere"):
        snow.obtain(own_downloads / "nowhere")
