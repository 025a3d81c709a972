"""Rebuilds past runs from Hermes' `state.db`.

database.py       the rows, whichever columns this release has
messages.py       a session's messages, less the copies that compression and branching leave
conversations.py  sessions joined across compression, cut into runs, with subagents under their calls
records.py        a run as the log's records
origins.py        who asked for it
wording.py        the words that Hermes itself writes into a history
"""
