"""Matrix's replies and relations: docs/matrix.md."""

from tests.simulation.model.chat import Chat, Place
from tests.simulation.model.responses import expect


class Matrix(Chat):
    files_per_message = 1
    reads_around_threads = False

    def __init__(self, account):
        super().__init__(account)
        self._taken_into, self._latest, self._quoted = {}, {}, set()

    def thread_of(self, post):
        """A plain reply belongs to the thread of what it replies to, as far as that is known."""
        parent = self._posts.get(post.reply_to)
        return post.thread or (parent and (parent.thread or self._taken_into.get(parent.id)))

    def quoted_by(self, act):
        return act.parent if act.change == "posted" else None

    def replied_to(self, act):
        return act.parent

    def admit(self, act, position):
        self._note(act)
        return super().admit(act, position)

    def take_answer(self, act, asker):
        self._note(act)
        return super().take_answer(act, asker)

    def _note(self, act):
        is_message = act.change == "posted" and not act.post.reacts_to
        if is_message and (thread := self.thread_of(act.post)):
            self._latest[thread], self._taken_into[act.post.id] = act.post.id, thread

    def _place_of(self, target):
        if post := self._posts.get(target.get("thread") or target.get("reply_to")):
            thread = self.thread_of(post) or target.get("thread")
            return Place(post.channel, thread, target.get("reply_to"))
        return Place(target["to"], None)

    def addressed(self, response, post, is_first_content):
        super().addressed(response, post, is_first_content)
        root, quoted = response.place.thread, response.place.trigger if is_first_content else None
        if root is None:
            relation = quoted and {"m.in_reply_to": {"event_id": quoted}}
        else:
            if quoted == root or (root, quoted) in self._quoted:
                quoted = None
            self._quoted.add((root, quoted))
            relation = {
                "rel_type": "m.thread",
                "event_id": root,
                "is_falling_back": quoted is None,
                "m.in_reply_to": {"event_id": quoted or self._latest.get(root, root)},
            }
        expect(post.reply_to, quoted, f"{response} has the wrong genuine reply")
        expect(post.envelope["relates_to"], relation, f"{response} has the wrong fallback")

    def delivered(self, response, post):
        if post.thread and not post.is_notice:
            self._latest[post.thread] = post.id
