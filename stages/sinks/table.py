"""The sink that writes tracks as text."""

import io
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from haartrack.errors import suggest
from haartrack.io.files import check_writable, is_stdout, names_file, writing
from haartrack.stage import Send
from haartrack.stages.sinks.files import GrowingFile, SavedDocument
from haartrack.stages.sinks.formats import FORMATS, DocumentWriter, Step
from haartrack.values import Frame, PerTarget, Playback, Track


@dataclass(frozen=True)
class TableParams:
    path: Path  # `-` is standard output
    format: str | None = None  # by default from the extension, and jsonl on standard output

    def __post_init__(self) -> None:
        if self.format is None and not self.chosen_format:
            raise ValueError(
                f"the name {self.path} does not tell its format: give one of {', '.join(FORMATS)}"
            )
        if self.chosen_format not in FORMATS:
            raise ValueError(f"there is no format {self.format!r}; {suggest(self.chosen_format, FORMATS)}")

    @property
    def chosen_format(self) -> str:
        if self.format is not None:
            return self.format.lower()
        if is_stdout(self.path):
            return "jsonl"
        suffix = self.path.suffix.lower()
        return next((name for name, writer in FORMATS.items() if suffix in writer.selected_by), "")

    def check_targets(self, count: int) -> None:
        FORMATS[self.chosen_format].check_targets(count)


class TableSink:
    """Write a row for each frame and target. The file is first touched at the first step."""

    def __init__(self, params: TableParams, send: Send | None = None) -> None:
        self._path, self._send = params.path, send
        self._text = io.StringIO(newline="")
        if not is_stdout(self._path):
            check_writable(self._path)
        self._writer = FORMATS[params.chosen_format](self._text)
        self._file: GrowingFile | SavedDocument | None = None

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> None:
        if frame.preview:
            return
        with writing(self._path):
            self._writer.write(Step.of(frame, tracks))
            self._file = self._file or self._open()
            if isinstance(self._file, SavedDocument):
                self._file.save_if_due()
            else:
                self._flush(self._file)

    def close(self) -> None:
        with closing(self._writer), writing(self._path), closing(self._file) if self._file else nullcontext():
            if isinstance(self._file, GrowingFile):
                self._writer.finish()
                self._flush(self._file)

    def _open(self) -> GrowingFile | SavedDocument:
        # A pipe or a device cannot be replaced, so it gets a document once, at the end.
        if names_file(self._path) and isinstance(self._writer, DocumentWriter):
            return SavedDocument(self._path, self._writer.write_document)
        return GrowingFile(self._path)

    def _flush(self, file: GrowingFile) -> None:
        text = self._text.getvalue()
        self._text.seek(0)
        self._text.truncate()
        try:
            file.append(text.encode())
        except BrokenPipeError:  # the reader has closed the pipe, as `head` does
            if self._send is None:
                raise
            self._send(Playback.STOP)
