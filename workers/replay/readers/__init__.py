"""One reader for each program whose files `offturn replay` plays.

Each module has `recognises`, which tells its files from a JSON object in them, and `read`, which
adds to a `Reading`. None counts the usage that a program recorded: that describes the request that
the program sent, with its own tools and prompt, and not a context of ours.
"""
