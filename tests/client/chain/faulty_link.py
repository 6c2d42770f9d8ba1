"""A relay in front of a real node, on which a test arranges faults."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

DROP = object()


class FaultyLink:
    """`faults[method]` gets (params, forward) and gives a response, an HTTP status, or DROP.

    A status of 307 redirects to the node itself.
    """

    def __init__(self, node_url):
        self.faults = {}
        self.methods = []
        link = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                link.methods.append(call["method"])
                fault = link.faults.get(call["method"], lambda _, forward: forward())
                response = fault(call["params"], lambda: requests.post(node_url, json=call).json())
                if response == 307:
                    self.send_response(response)
                    self.send_header("Location", node_url)
                    self.end_headers()
                elif isinstance(response, int):
                    self.send_error(response)
                elif response is not DROP:
                    self.send_response(200)
                    self.end_headers()
                    self.wfile.write(
                        json.dumps({"jsonrpc": "2.0", "id": call["id"], **response}).encode()
                    )

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def once(self, method, fault):
        def disarming(params, forward):
            del self.faults[method]
            return fault(params, forward)

        self.faults[method] = disarming

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
