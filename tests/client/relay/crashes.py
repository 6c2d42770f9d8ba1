"""A member that dies at each step, once."""

from covey.client.chain.transactions import Sender


class Crash(BaseException):
    pass


class Crashes:
    """`matters` picks the steps to die at, by their names. `survived` has those so far."""

    def __init__(self, matters=lambda step: True):
        self.matters, self.survived = matters, set()

    def once(self, step):
        if step not in self.survived and "register/" not in step and self.matters(step):
            self.survived.add(step)
            raise Crash

    def sender(self, *arguments):
        """A sender that dies before and after each transaction."""
        sender = Sender(*arguments)
        send = sender.send

        def send_or_die(key, function, gas=None):
            self.once(f"before {key}")
            receipt = send(key, function, gas)
            self.once(f"after {key}")
            return receipt

        sender.send = send_or_die
        return sender

    def after_writes(self, state):
        """Die after each file that the state folder keeps, but for the journal's."""
        write = state.write

        def write_and_die(name, content):
            write(name, content)
            if not name.startswith("transactions/"):
                self.once(f"wrote {name}")

        state.write = write_and_die
