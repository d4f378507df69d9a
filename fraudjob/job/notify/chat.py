"""Post the outbox's chat messages, to each address once."""

from fraudjob.connectors.chat import VARIABLE, channels
from fraudjob.findings import Finding
from fraudjob.store.outbox import Outbox

MOST_TRIES = 5


def post_outbox(outbox: Outbox) -> list[Finding]:
    """Post the queued messages, oldest first. What fails waits for the next run."""
    if not (queue := outbox.unposted()):
        return []
    found, given_up = channels(), []
    trouble = {} if found else {"": f"{VARIABLE} is not set"}
    trouble |= {
        each.name: f"Apprise cannot read {each.name}. A plain webhook is written jsons://host/path"
        for each in found
        if not each.post
    }
    for message in queue:
        for name, fingerprint, post in found:
            if not post or name in trouble or fingerprint in message.posted:
                continue
            # Chat has no Message-ID by which to drop a copy. A run that is killed while it waits
            # for the reply has most likely been heard, so the post is recorded first.
            posted = message._replace(posted=(*message.posted, fingerprint))
            outbox.save_chat(posted)
            if post(message):
                message = posted
            else:
                outbox.save_chat(message)
                trouble[name] = f"No reply of success came from {name}"
        owed = not found or any(each.fingerprint not in message.posted for each in found)
        if owed and message.tries + 1 < MOST_TRIES:
            outbox.save_chat(message._replace(tries=message.tries + 1))
        else:
            outbox.drop_chat(message)
            given_up += [message.run] * owed
    sequel = "The next run tries again."
    if given_up:
        sequel += f" After {MOST_TRIES} tries, that of run {given_up[-1]} is given up."
    messages = (f"The chat message was not sent. {cause}. {sequel}" for cause in trouble.values())
    return [Finding(level="attention", kind="chat_unsent", message=each) for each in messages]
