"""A loopback server that stands in for the download hosts, with their faults."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import samples


class Host(ThreadingHTTPServer):
    """`script` says what becomes of each request in turn, after which they succeed.

    A number drops the connection after that many bytes, and ("hang", number) keeps it open.
    ("range", number) is a sound answer of only that many bytes, ("no length", number) has no
    Content-Length, and ("wait", text) is a refusal with that Retry-After.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.archive, self.script, self.honours_range = b"", [], True
        self.requests, self.starts = [], []
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if host.honours_range else 0
        host.requests.append(self.path)
        host.starts.append(start)
        with suppress(OSError):
            self.answer(host, host.script.pop(0) if host.script else None, start)

    def answer(self, host, step, start):
        if step in ("busy", "moved", "gone") or start >= len(host.archive):
            self.send_response({"busy": 503, "moved": 302, "gone": 404}.get(step, 416))
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", 0)
            return self.end_headers()
        kind, size = step if isinstance(step, tuple) else (None, None)
        if kind == "wait":
            self.send_response(429)
            self.send_header("Retry-After", size)
            self.send_header("Content-Length", 0)
            return self.end_headers()
        content = samples.flipped(host.archive, -1) if step == "other" else host.archive
        if step == "html":
            content, start = b"<!DOCTYPE html><title>Oops</title>", 0
        if step == "text":
            content, start = b"Service unavailable", 0
        stop = min(start + size, len(content)) if kind == "range" else len(content)
        self.send_response(206 if start or kind == "range" else 200)
        if start or kind == "range":
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{len(content)}")
        if kind != "no length":
            self.send_header("Content-Length", stop - start)
        self.end_headers()
        match step:
            case int(size) | ("range" | "no length", size):
                self.wfile.write(content[start:][:size])
            case ("hang", size):
                self.wfile.write(content[start:][:size])
                host.released.wait(60)
            case _:
                self.wfile.write(content[start:])
        return None

    def log_message(self, *arguments):
        pass
