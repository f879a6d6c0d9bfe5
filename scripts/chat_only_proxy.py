"""Shows a server on the loopback as an engine that has nothing but chat completions.

usage: chat_only_proxy.py PORT UPSTREAM_PORT
"""

import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(BaseHTTPRequestHandler):
    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path not in ("/v1/models", "/v1/chat/completions"):
            self.send_error(404)
            return
        upstream = HTTPConnection("127.0.0.1", int(sys.argv[2]), timeout=120)
        upstream.request(self.command, self.path, body, dict(self.headers))
        with upstream.getresponse() as reply:
            self.send_response(reply.status)
            self.send_header("content-type", reply.headers["content-type"])
            self.end_headers()
            while chunk := reply.read1():
                self.wfile.write(chunk)
        upstream.close()

    do_GET = do_POST = forward


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Proxy).serve_forever()
