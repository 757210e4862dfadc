"""The processes of a running slice, and the gRPC connection to their lead."""

import collections
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from podemu._command import BadInput, JobFailure, failure, program

T = TypeVar("T")
SERVICE = "podemu.v1.Chips"
SECONDS_TO_END = 20
SECONDS_OF_FIRST_TRY = 5.0
SECONDS_BETWEEN_TRIES = 0.02


def _relay(lines: Iterable[str], last: collections.deque[str]) -> None:
    for line in lines:
        last.append(line)
        sys.stderr.write(line)


def _end(process: subprocess.Popen[str], lock: int, folder: Path, owner: int) -> None:
    if os.getpid() != owner:  # A forked child, such as a data loader.
        return
    fcntl.flock(lock, fcntl.LOCK_UN)
    try:
        process.wait(SECONDS_TO_END)
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGTERM)
        process.wait()
    os.close(lock)
    shutil.rmtree(folder, ignore_errors=True)


class Job:
    """It ends when the lock on `alive` is released, and so also if Python is killed."""

    def __init__(self, flags: Sequence[str]) -> None:
        command = [program(), "run", "driven", *flags]
        self.folder = Path(tempfile.mkdtemp(prefix="podemu-"))
        lock = os.open(self.folder / "alive", os.O_RDWR | os.O_CREAT)
        fcntl.flock(lock, fcntl.LOCK_EX)
        # In a session of its own, so that Ctrl-C in a notebook leaves the arrays on the chips.
        self._process = subprocess.Popen(
            [*command, f"--driver={self.folder}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        self._owner = os.getpid()
        self._end = weakref.finalize(self, _end, self._process, lock, self.folder, self._owner)
        self._errors: collections.deque[str] = collections.deque(maxlen=50)
        self._relay = threading.Thread(
            target=_relay, args=(self._process.stderr, self._errors), daemon=True
        )
        self._relay.start()
        # A socket's path may have only 107 bytes, which the folder alone can exceed.
        short = os.open(self.folder, os.O_PATH)
        weakref.finalize(self, os.close, short)
        self._address = f"unix:/proc/self/fd/{short}/socket"
        self._connect()
        self._methods = self._patiently(self._describe_service).methods_by_name

    def close(self) -> None:
        self._channel.close()
        self._end()

    @property
    def is_open(self) -> bool:
        return self._end.alive

    def ask(self, name: str, /, **fields: Any) -> Any:
        request, reply = self._encode(name, fields)
        path = f"/{SERVICE}/{name}"
        return reply.FromString(
            self._patiently(lambda seconds: self._channel.unary_unary(path)(request, seconds))
        )

    def read(self, name: str, use: Callable[[Any], None], **fields: Any) -> None:
        """If it has to ask again, `use` gets the replies again from the first."""
        request, reply = self._encode(name, fields)

        def read_all(seconds: float) -> None:
            for encoded in self._channel.unary_stream(f"/{SERVICE}/{name}")(request, seconds):
                use(reply.FromString(encoded))

        self._patiently(read_all)

    def _describe_service(self, seconds: float) -> Any:
        """The lead describes its own messages, so no generated code ties us to one protobuf."""
        request = reflection_pb2.ServerReflectionRequest(file_containing_symbol=SERVICE)
        stub = reflection_pb2_grpc.ServerReflectionStub(self._channel)
        (reply,) = stub.ServerReflectionInfo(iter([request]), seconds)
        pool = descriptor_pool.DescriptorPool()
        pool.AddSerializedFile(reply.file_descriptor_response.file_descriptor_proto[0])
        return pool.FindServiceByName(SERVICE)

    def _encode(self, name: str, fields: dict[str, Any]) -> tuple[bytes, Any]:
        method = self._methods[name]
        request = message_factory.GetMessageClass(method.input_type)(**fields)
        return request.SerializeToString(), message_factory.GetMessageClass(method.output_type)

    def _connect(self) -> None:
        # A shared pool would hand back the old connection, with its back-off.
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        self._channel = grpc.insecure_channel(self._address, options)

    def _patiently(self, attempt: Callable[[float], T]) -> T:
        """Tries again for as long as the job lives. Its own timeouts bound that.

        Each try has a deadline, since gRPC can miss the end of a server that goes during a call.
        """
        seconds = SECONDS_OF_FIRST_TRY
        while True:
            if os.getpid() != self._owner:
                raise JobFailure("a forked process cannot reach the chips; fetch the array first")
            if not self.is_open:
                raise JobFailure("the slice is closed; make a new one")
            try:
                return attempt(seconds)
            except grpc.RpcError as error:
                error.__traceback__ = None  # Its cycle would keep the callers' arrays on the chips.
                if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
                    raise BadInput(error.details()) from None
                if error.code() == grpc.StatusCode.INTERNAL:
                    raise JobFailure(error.details()) from None
                if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                    seconds *= 2
            self._channel.close()
            self._connect()
            time.sleep(SECONDS_BETWEEN_TRIES)
            if (status := self._process.poll()) is not None:
                self._relay.join(SECONDS_TO_END)
                if status == 0:
                    raise JobFailure("the job was stopped, and its arrays are gone")
                raise failure(status, "".join(self._errors))
