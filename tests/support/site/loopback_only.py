"""Refuses every host but this one. By default Hermes looks up prices, model lists and updates."""

import socket

_look_up, _connect = socket.getaddrinfo, socket.socket.connect


def _check(host):
    if host not in ("127.0.0.1", "::1", "localhost", None):
        raise OSError(f"tests do not reach {host}")


def _getaddrinfo(host, *args, **kwargs):
    _check(host)
    return _look_up(host, *args, **kwargs)


def _guarded_connect(self, address):
    if isinstance(address, tuple):
        _check(address[0])
    return _connect(self, address)


socket.getaddrinfo, socket.socket.connect = _getaddrinfo, _guarded_connect
