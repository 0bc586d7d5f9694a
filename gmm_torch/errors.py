"""The one error that blames the input rather than the program."""


class InputError(ValueError):
    """A file, table or setting cannot be used. The message names the place, the cause and the cure.

    The command line prints it without a traceback.
    """
