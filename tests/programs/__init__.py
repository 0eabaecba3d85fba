"""Programs that tests run in a new process, because they fork, signal, or alter what is loaded."""
