"""Resumable downloads of the official ConceptNet files."""

import re
import time
from pathlib import Path

import filelock
import httpx

from textmetrics.core.errors import DamagedFile, InputError
from textmetrics.core.progress import Progress
from textmetrics.core.storage import StrPath
from textmetrics.graph.conceptnet.concepts import ConceptGraph, check_language
from textmetrics.graph.conceptnet.store import make_folder

_OFFICIAL = "https://s3.amazonaws.com/conceptnet/downloads/2019"
_OFFICIAL_VECTORS = "https://conceptnet.s3.amazonaws.com/downloads/2019/numberbatch"
ASSERTIONS = "conceptnet-assertions-5.7.0.csv.gz"
ENGLISH_VECTORS, ALL_VECTORS = "numberbatch-en-19.08.txt.gz", "numberbatch-19.08.txt.gz"
_WEB_ADDRESS = re.compile(r"https?://([-\w.]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[!-~]*)?", re.ASCII)
TIMEOUT_SECONDS = 30
# The waits between tries that brought no new bytes; after the last, the download gives up.
RETRY_SECONDS = (0.5, 2.0, 5.0)


def _transfer(url: str, part: Path, tag: Path, label: str, progress: Progress | None) -> None:
    """Add to ``part`` until it is whole. ``tag`` names the version that its bytes belong to."""
    have = part.stat().st_size if part.exists() else 0
    source, _, version = (tag.read_text() if tag.exists() else "").partition("\n")
    headers = {"Range": f"bytes={have}-"} if have and source == url else {}
    if headers and version:
        headers["If-Range"] = version
    # The files are compressed already, and ranges count their own bytes.
    headers["Accept-Encoding"] = "identity"
    with httpx.stream(
        "GET", url, headers=headers, timeout=TIMEOUT_SECONDS, follow_redirects=True
    ) as response:
        if response.status_code == 416:
            if response.headers.get("Content-Range") == f"bytes */{have}":
                return
            part.unlink(missing_ok=True)
        response.raise_for_status()
        etag = response.headers.get("ETag", "")
        strong = etag and not etag.startswith("W/")
        current = etag if strong else response.headers.get("Last-Modified", "")
        if response.status_code == 206:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
            if not span or int(span[1]) != have or (current and version and current != version):
                part.unlink(missing_ok=True)
                raise ConnectionError("the server sent another part than was asked for")
            total = int(span[2])
        else:
            have, total = 0, int(response.headers.get("Content-Length", 0))
            part.unlink(missing_ok=True)
            tag.write_text(f"{url}\n{current}")
        with part.open("ab") as file:
            for chunk in response.iter_raw():
                have += file.write(chunk)
                if progress:
                    progress(label, have, total)
    if have < total:
        raise ConnectionError(f"the connection closed after {have:,} of {total:,} bytes")


def download(url: str, target: Path, progress: Progress | None = None) -> None:
    """Fetch ``url`` unless ``target`` exists, going on from where an earlier try stopped."""
    part, tag = (target.with_name(target.name + end) for end in (".part", ".part.source"))
    waits, furthest = iter(RETRY_SECONDS), 0
    while not target.exists():
        try:
            _transfer(url, part, tag, f"downloading {target.name}", progress)
            part.replace(target)
        except (OSError, httpx.HTTPError) as error:
            if part.exists() and part.stat().st_size > furthest:
                waits, furthest = iter(RETRY_SECONDS), part.stat().st_size
                continue
            status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else 500
            wait = next(waits, None) if status >= 500 or status in (408, 416, 429) else None
            if wait is None:
                cause = str(error).partition("\n")[0]
                raise OSError(
                    f"cannot download {url}: {cause}; run the command again to resume, "
                    f"or put the file at {target} yourself"
                ) from error
            time.sleep(wait)
    tag.unlink(missing_ok=True)


def fetch(
    out_dir: StrPath | None = None,
    *,
    language: str = "en",
    numberbatch: bool = True,
    mirror: str | None = None,
    progress: Progress | None = None,
) -> ConceptGraph:
    """Download into the cache, and build a store in ``out_dir`` (default: the cache too).

    ``mirror`` is the address of a folder that holds the official files under their own names.
    """
    check_language(language)
    if mirror is not None and not _WEB_ADDRESS.fullmatch(mirror):
        raise InputError(
            f"the mirror {mirror!r} is not a web address like https://host/folder; correct it"
        )
    folder, cache = make_folder(out_dir), make_folder(None)
    vectors = ENGLISH_VECTORS if language == "en" else ALL_VECTORS
    homes = {ASSERTIONS: f"{_OFFICIAL}/edges"} | (
        {vectors: _OFFICIAL_VECTORS} if numberbatch else {}
    )
    try:
        lock = filelock.FileLock(cache / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise OSError(f"another process is fetching into {cache}; wait for it") from None
    with lock:
        for name, home in homes.items():
            download(f"{(mirror or home).rstrip('/')}/{name}", cache / name, progress)
        try:
            return ConceptGraph.build(
                cache / ASSERTIONS,
                folder,
                language=language,
                numberbatch=cache / vectors if numberbatch else None,
                progress=progress,
            )
        except DamagedFile as error:
            # Set aside, or every later run would stumble over the same bytes.
            Path(error.path).replace(f"{error.path}.damaged")
            raise InputError(f"{error}. Running this command again downloads it anew") from error
