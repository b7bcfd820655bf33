"""The little HTTP/1.1 that S3 needs, at a fraction of the CPU time that http.client takes."""

import socket
from io import BufferedReader

MAX_HEAD_BYTES = 2**16


class Wire:
    """One connection, from either end. What ends early or is not HTTP is a ConnectionError."""

    def __init__(self, connected: socket.socket) -> None:
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connected
        self.reader: BufferedReader = connected.makefile("rb", 4096)

    def close(self) -> None:
        self.reader.close()
        self.socket.close()

    def read_head(self) -> tuple[str, dict[str, str]]:
        """The first line, and the headers by their names in lower case."""
        lines, left = [], MAX_HEAD_BYTES
        while (line := self.reader.readline(left)) != b"\r\n":
            if not line.endswith(b"\n"):
                raise ConnectionError("the connection was closed")
            lines.append(line.decode("latin-1"))
            left -= len(line)
        fields = [line.partition(":") for line in lines[1:]]
        return "".join(lines[:1]).strip(), {key.lower(): text.strip() for key, _, text in fields}

    def read_body(self, headers: dict[str, str]) -> bytes:
        if headers.get("transfer-encoding") != "chunked":
            return self._exactly(number(headers.get("content-length", "")))
        chunks = []
        while size := number(self.reader.readline(256).decode("latin-1").partition(";")[0], 16):
            chunks.append(self._exactly(size + 2)[:-2])
        self.read_head()  # trailers
        return b"".join(chunks)

    def _exactly(self, size: int) -> bytes:
        if len(data := self.reader.read(size)) < size:
            raise ConnectionError("the connection was closed")
        return data


def number(text: str, base: int = 10) -> int:
    try:
        return abs(int(text, base))
    except ValueError:
        raise ConnectionError("the answer is cut off, or is not that of an S3 server") from None
