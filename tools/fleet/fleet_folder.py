"""Listing and renaming files through Hadoop's file systems, which are Spark's."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class Input(NamedTuple):
    path: str
    size: int
    modified_ms: int


class Folder:
    """A folder in one of Spark's file systems. Names are relative to it, or whole URIs."""

    def __init__(self, spark: Any, uri: str) -> None:
        self.new_path = spark.sparkContext._jvm.org.apache.hadoop.fs.Path
        self.fs = self.new_path(uri).getFileSystem(spark.sparkContext._jsc.hadoopConfiguration())
        self.uri: str = self.fs.makeQualified(self.new_path(uri)).toString().rstrip("/")

    def uri_of(self, name: str) -> str:
        return name if name.startswith(f"{self.uri}/") else f"{self.uri}/{name}"

    def path(self, name: str) -> Any:
        return self.new_path(self.uri_of(name))

    def has(self, name: str) -> bool:
        return bool(self.fs.exists(self.path(name)))

    def children(self, name: str) -> list[str]:
        statuses = self.fs.listStatus(self.path(name)) if self.has(name) else []
        return [status.getPath().toString() for status in statuses]

    def files(self, name: str = "", but: str = "") -> Iterator[Input]:
        """Like Spark, it passes over names that start with a dot or an underscore."""
        for status in self.fs.listStatus(self.path(name)):
            uri = status.getPath().toString()
            if uri == but or uri.rpartition("/")[2].startswith((".", "_")):
                continue
            if status.isDirectory():
                yield from self.files(uri, but)
            else:
                yield Input(uri, status.getLen(), status.getModificationTime())

    def create(self, name: str) -> None:
        self.fs.create(self.path(name)).close()

    def remove(self, name: str) -> None:
        if not self.fs.delete(self.path(name), True) and self.has(name):
            raise OSError(f"cannot remove {self.uri_of(name)}")

    def move(self, source: str, name: str) -> None:
        self.remove(name)
        self.fs.mkdirs(self.path(name).getParent())
        if not self.fs.rename(self.path(source), self.path(name)):
            raise OSError(f"cannot rename {self.uri_of(source)} to {self.uri_of(name)}")
