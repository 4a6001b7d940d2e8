import os

from fairtrial.files import write_output


def test_output_goes_into_a_pipe_and_does_not_replace_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_output(pipe, "page")
        assert (reader.read(), pipe.is_fifo()) == (b"page", True)
