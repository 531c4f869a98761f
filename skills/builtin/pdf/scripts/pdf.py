"""Read, merge, split and fill PDF files. Pages count from 1. Inputs are never changed."""

from __future__ import annotations

import argparse
import io
import logging
import re
import sys
from pathlib import Path
from typing import Any

INSTALL = """Install it outside the project:
  python3 -m venv /tmp/pdf-venv && /tmp/pdf-venv/bin/pip install -q 'pypdf[crypto]'
Then run this script with /tmp/pdf-venv/bin/python.
To read text without installing anything, try: pdftotext -layout FILE -"""

try:
    from pypdf import PdfReader, PdfWriter
    from pypdf.errors import DependencyError, PyPdfError
except ImportError:
    sys.exit(f"error: pypdf is missing. {INSTALL}")

MAX_HITS = 50  # enough to choose pages by, and within an agent's output limit
RADIO = 1 << 15  # the field flag that tells a radio group from a checkbox


class UserError(Exception):
    """A mistake that the caller can mend."""


def load(path: Path, password: str) -> PdfReader:
    data = path.read_bytes()
    if b"%PDF-" not in data[:1024]:
        raise UserError(f"{path} is not a PDF file")
    try:
        reader = PdfReader(io.BytesIO(data))
    except PyPdfError as err:
        raise UserError(f"{path} is damaged: {err}") from err
    if reader.is_encrypted and not reader.decrypt(password) and not reader.decrypt(""):
        raise UserError(f"{path} is encrypted: give the right --password")
    return reader


def save(writer: PdfWriter, path: Path) -> None:
    # Serialise first, so that a failure leaves no partial file.
    data = io.BytesIO()
    writer.write(data)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.getvalue())
    print(f"wrote {path}, pages: {len(writer.pages)}")


def refuse_overwrite(output: Path, inputs: list[Path]) -> None:
    if output.exists() and any(output.samefile(path) for path in inputs):
        raise UserError(f"{output} is also an input: choose another name for -o")


def select(spec: str | None, count: int) -> list[int]:
    """Return the page numbers in a spec such as 1-3,7,9-, in its order; all for None."""
    if spec is None:
        return list(range(1, count + 1))
    pages: list[int] = []
    for part in spec.replace(" ", "").split(","):
        match = re.fullmatch(r"(\d+)(-(\d*))?", part)
        if not match:
            raise UserError(f"bad page range {part!r}: write it like 1-3,7,9-")
        first = int(match[1])
        last = int(match[3] or count) if match[2] else first
        if not 1 <= first <= last <= count:
            raise UserError(f"bad page range {part!r}: the file has pages 1-{count}")
        pages.extend(range(first, last + 1))
    return pages


def info(args: argparse.Namespace) -> None:
    reader = load(args.file, args.password)
    print(f"pages: {len(reader.pages)}")
    metadata: dict[str, Any] = reader.metadata or {}
    for key in ("Title", "Author", "Subject", "CreationDate"):
        if f"/{key}" in metadata:
            print(f"{key.lower()}: {metadata[f'/{key}']}")
    print(f"encrypted: {'yes' if reader.is_encrypted else 'no'}")
    print(f"form fields: {len(form_fields(reader))}")
    empty = [str(n) for n, page in enumerate(reader.pages, 1) if not page.extract_text().strip()]
    print(f"pages without text: {','.join(empty) or 'none'}")


def text(args: argparse.Namespace) -> None:
    reader = load(args.file, args.password)
    for n in select(args.pages, len(reader.pages)):
        page = reader.pages[n - 1]
        body = page.extract_text()
        if args.layout and body.strip():
            # Layout mode drops rotated text, which may be all there is.
            body = page.extract_text(extraction_mode="layout").rstrip() or body
        print(f"--- page {n} ---")
        print(body.rstrip() or "(no text: blank, or a scanned image)")


def find(args: argparse.Namespace) -> None:
    reader = load(args.file, args.password)
    pattern = re.compile(re.escape(" ".join(args.words.split())), re.IGNORECASE)
    hits = []
    for n, page in enumerate(reader.pages, 1):
        body = " ".join(page.extract_text().split())  # a phrase may span lines
        if match := pattern.search(body):
            hits.append(f"page {n}: {body[max(0, match.start() - 60) : match.end() + 60]}")
    print("\n".join(hits[:MAX_HITS]) or "no page has this text")
    if len(hits) > MAX_HITS:
        print(f"and {len(hits) - MAX_HITS} more pages: search for a longer phrase")


def merge(args: argparse.Namespace) -> None:
    refuse_overwrite(args.output, args.files)
    writer = PdfWriter()
    for path in args.files:
        writer.append(load(path, args.password))
    save(writer, args.output)


def split(args: argparse.Namespace) -> None:
    reader = load(args.file, args.password)
    refuse_overwrite(args.output, [args.file])
    pages = select(args.pages, len(reader.pages))
    if args.output.suffix.lower() == ".pdf":
        outputs = {args.output: pages}
    else:
        width = len(str(len(reader.pages)))
        outputs = {args.output / f"{args.file.stem}-{n:0{width}}.pdf": [n] for n in pages}
    for path, numbers in outputs.items():
        writer = PdfWriter()
        writer.append(reader, pages=[n - 1 for n in numbers])
        save(writer, path)


def form_fields(reader: PdfReader) -> dict[str, Any]:
    """Return the fields by full name, without the nodes that only group others."""
    return {name: field for name, field in (reader.get_fields() or {}).items() if "/FT" in field}


def choices(field: Any) -> list[str]:
    # A list's option is either its value or a pair of value and label.
    return [str(s[0] if isinstance(s, list) else s) for s in field.get("/_States_", [])]


def fields(args: argparse.Namespace) -> None:
    found = form_fields(load(args.file, args.password))
    for name, field in found.items():
        button = "radio" if field.get("/Ff", 0) & RADIO else "checkbox"
        kinds = {"/Tx": "text", "/Btn": button, "/Ch": "list", "/Sig": "signature"}
        accepts = f", accepts {choices(field)}" if choices(field) else ""
        print(f"{name} ({kinds.get(field['/FT'], 'other')}) = {field.get('/V', '')!r}{accepts}")
    if not found:
        print("no form fields")


def fill(args: argparse.Namespace) -> None:
    reader = load(args.file, args.password)
    refuse_overwrite(args.output, [args.file])
    known = form_fields(reader)
    values: dict[str, str] = {}
    # pypdf ignores an unknown name or state, which would look like success.
    for pair in args.values:
        name, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"{pair!r} is not NAME=VALUE")
        if name not in known:
            raise UserError(f"no field {name!r}: the fields are {list(known)}")
        accepted = choices(known[name])
        if accepted and value not in accepted:
            raise UserError(f"field {name!r} accepts only {accepted}")
        values[name] = value
    writer = PdfWriter(clone_from=reader)
    writer.update_page_form_field_values(None, values)
    save(writer, args.output)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(description=__doc__)
    commands = top.add_subparsers(dest="command", required=True)
    for run, summary in (
        (info, "show the page count, metadata and pages without text"),
        (text, "print the text of pages"),
        (find, "list the pages that hold a phrase, in any letter case"),
        (merge, "join files in order"),
        (split, "copy pages to one file (-o NAME.pdf) or to a file each (-o FOLDER)"),
        (fields, "list form fields"),
        (fill, "set form fields"),
    ):
        sub = commands.add_parser(run.__name__, help=summary, description=summary)
        sub.set_defaults(run=run)
        sub.add_argument("--password", default="")
        if run is merge:
            sub.add_argument("files", type=Path, nargs="+")
        else:
            sub.add_argument("file", type=Path)
        if run in (text, split):
            sub.add_argument("--pages", help="such as 1-3,7,9- (default: all)")
        if run in (merge, split, fill):
            sub.add_argument("-o", "--output", type=Path, required=True)
        if run is text:
            sub.add_argument("--layout", action="store_true", help="keep columns")
        if run is find:
            sub.add_argument("words")
        if run is fill:
            sub.add_argument("values", nargs="+", metavar="NAME=VALUE")
    return top


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    logging.basicConfig(format="warning: %(message)s")
    args = parser().parse_args()
    try:
        args.run(args)
    except BrokenPipeError:
        sys.stdout = io.StringIO()  # the reader, such as head, has seen enough
    except DependencyError as err:
        sys.exit(f"error: {err}. {INSTALL}")
    except (UserError, PyPdfError, OSError) as err:
        sys.exit(f"error: {err}")


if __name__ == "__main__":
    main()
