"""Everything that knows Hermes' internals.

Hermes' loop, and where we attach (`points.py` has the table):

    run_conversation                 a run begins, and in the end gains its three keys
      request to the model           each attempt is recorded, and each call in it gets an open record
      repair names, check arguments  a bad response is answered with errors, or asked for again
      drop duplicates, build the message   what was dropped is settled
      execute the batch
        block a call                 Hermes' post_tool_call event settles it
        or run it                    timed, and settled by its result
      ...and round again
    call_llm, from anywhere          an auxiliary request joins the current run, or its session's latest

What is still open at the end of a batch, at the next request or at the end of the run is settled
then, from the rows that Hermes wrote. That keeps the log complete without a patch for each of
Hermes' exits.
"""
