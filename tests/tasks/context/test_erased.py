"""After an erasure, no view, summary or cached history has the erased words."""

from sqlalchemy import select

from offturn.messages import parse
from offturn.store import messages, tables
from offturn.tasks import context
from offturn.tasks.sessions import transcript
from offturn.tasks.unit_of_work import transact
from tests.support.messages import OpenAI, assistant, user
from tests.tasks.context.chat import Chat, exchanges, records, text_of
from tests.tasks.context.test_cached_histories import use_cache


def test_summaries_and_echoes_lose_the_words_on_every_worker(manual):
    rig = manual()
    chat, other_worker = Chat(rig, context_window=6000, retrieval=True), use_cache(rig)
    chat.say(*exchanges(40), user("Find the orders of Zebulon Quark"))
    chat.context()
    chat.say(OpenAI.call("a"), *OpenAI.results(a=records(60)), assistant("Done."), user("Thanks"))
    assert text_of(chat.context()).count("Zebulon") == 2
    chat.compact()
    assert "Zebulon" in chat.summary()

    def erase(work):
        session = work.session(chat.session)
        (ask,) = messages.at(work.tx, session.id, [81])
        transcript.replace(work, session, ask, parse(user("[erased]")))
        context.after_erase(work, session, [81])
        rows = (work.tx.execute(select(x.c.body), x) for x in (tables.views, tables.compactions))
        return [body for found in rows for body in found.scalars()]

    use_cache(rig)
    earlier_ones = transact(rig.service, erase)
    assert earlier_ones
    assert "Zebulon" not in str(earlier_ones)
    use_cache(rig, other_worker)
    assert "Zebulon" not in text_of(chat.ok("context"))
