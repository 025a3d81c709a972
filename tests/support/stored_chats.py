"""Sessions that real Hermes also writes to its database."""

from support.servers import DONE, call, reply

SECRET = "ghp_" + "a1B2" * 9
TOO_MANY = {"prompt_tokens": 1_900_000, "completion_tokens": 5, "total_tokens": 1_900_005}


class Chat:
    """One session, as a front end drives it. One that `resumes` reads its history from the database."""

    def __init__(self, stage, database, session_id, resumes=False, **options):
        self.model, self.database, self.resumes, self.history = stage.model, database, resumes, None
        self.kept = []
        self.agent = stage.agent(session_db=database, session_id=session_id, **options)

    def say(self, prompt, *replies):
        if self.resumes:
            # Hermes 0.17 takes a new message for stored if it has the address of one that was freed.
            self.kept.append(self.history)
            self.history = self.database.get_messages_as_conversation(self.agent.session_id)
        self.model.script(*replies, prompt=prompt)
        self.history = self.agent.run_conversation(prompt, conversation_history=self.history)["messages"]
        self.model.scripts.pop(prompt)

    def compress(self):
        """Between two runs, as /compress does it."""
        before = self.agent.session_id
        self.history, _ = self.agent._compress_context(self.history, "", approx_tokens=1_900_000, force=True)
        if self.agent.session_id != before:
            self.agent._flush_messages_to_session_db(self.history, None)


def open_database(path):
    import run_agent  # noqa: F401
    from hermes_state import SessionDB

    return SessionDB(path)


def compress_twice(stage, database, session_id, in_place, resumes=False):
    settings = {"enabled": True, "in_place": in_place, "protect_last_n": 2, "protect_first_n": 1}
    stage.home.configure(compression=settings)
    chat = Chat(stage, database, session_id, resumes)
    chat.agent.context_compressor.tail_token_budget = 1000

    def long(n, **more):
        return reply(call("probe", say=f"{n} ", times=2000), **more)

    chat.say("go on", long(1), DONE)
    chat.say("go on", DONE)
    chat.say("read it all", long(2), long(3), long(4, usage=TOO_MANY), long(5), DONE)
    chat.say("go on", long(6), long(7), DONE)
    chat.compress()
    chat.say("go on", DONE)
    stage.home.configure()
