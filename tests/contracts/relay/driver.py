"""Drives a relay aggregator through Brownie, with made-up models and votes."""

import brownie
from eth_utils import keccak

from covey.client.chain.connection import Chain
from covey.client.project.relay_settings import RelaySettings
from covey.client.relay.contract import RelayContract
from covey.client.relay.draw import public_key, sign, to_words
from covey.client.relay.moment import NO_HASH
from covey.client.relay.terms import RelayTerms
from covey.coalition.voting.ballot import UNIT
from tests.client.relay.bare import MANIFEST
from tests.contracts.exchange.driver import refusal

CIRCUIT = b"a circuit"
INITIAL, MODEL, SALT = b"i" * 32, b"m" * 32, b"s" * 32
YES, NO = 3 * UNIT, -3 * UNIT


def secret_of(member):
    return int.from_bytes(keccak(text=member.address)[:30])


def deployment_arguments(circuits=False, partners="one", **settings):
    """All but the verifier and the judge."""
    terms = RelayTerms.from_settings(RelaySettings(partners=partners, **settings), INITIAL)
    hashes = (keccak(CIRCUIT), [(20, keccak(CIRCUIT))]) if circuits else (NO_HASH, [])
    return terms.to_contract(), *hashes, keccak(MANIFEST), len(MANIFEST)


class Driver:
    def __init__(self, members, keys=False, **settings):
        self.organizer, *self.members = brownie.accounts[: members + 1]
        self.outsider = brownie.accounts[9]
        verifier = brownie.AcceptingVerifier.deploy({"from": self.organizer})
        judge = brownie.Judge.deploy({"from": self.organizer})
        arguments = verifier, judge, *deployment_arguments(**settings)
        self.contract = brownie.RelayAggregator.deploy(*arguments, {"from": self.organizer})
        _, sites, sums = self.contract.parts()
        self._contracts = self.contract, brownie.SiteResults.at(sites), brownie.HiddenSum.at(sums)
        chain = Chain(brownie.web3.provider.endpoint_uri)
        self.client = RelayContract(chain, self.contract.address)
        self.send("publishManifest", 0, MANIFEST)
        self.send("admit", self.members)
        for member in self.members if keys else []:
            self.send("registerDrawKey", *self.key_arguments(member), by=member)
            self.send("saltDrawKey", member, SALT)

    @property
    def moment(self):
        return self.client.status().moment

    @property
    def awaited(self):
        return [member for member in self.members if self.contract.isAwaited(member)]

    def send(self, name, *arguments, by=None):
        return self._function(name)(*arguments, {"from": by or self.organizer})

    def refusal(self, name, *arguments, by=None):
        return refusal(self._function(name), *arguments, by=by or self.organizer)

    def _function(self, name):
        return next(getattr(one, name) for one in self._contracts if hasattr(one, name))

    def key_arguments(self, member, secret=None):
        secret = secret or secret_of(member)
        key = public_key(secret)
        message = self.client.draw_message(member.address, 0, keccak(key))
        return to_words(key), to_words(sign(secret, message))

    def signature(self, member, number, secret=None):
        message = self.client.draw_message(member.address, number, SALT)
        return sign(secret or secret_of(member), message)

    def seal_of(self, voter, vote):
        status = self.client.status()
        return self.client.vote_seal(*status.moment[:2], status.proposal, voter.address, vote, SALT)

    def open(self):
        self.send("openRound", self.moment.round)

    def propose(self, model=MODEL):
        status = self.client.status()
        self.send("propose", *status.moment[:2], model, by=status.partner)

    def post_tickets(self, members):
        number = self.moment.round
        for member in members:
            self.send("postTicket", number, to_words(self.signature(member, number)), by=member)

    def seal(self, voter, vote):
        self.send("sealVote", *self.moment[:2], self.seal_of(voter, vote), by=voter)

    def reveal(self, voter, vote):
        self.send("revealVote", *self.moment[:2], vote, SALT, by=voter)

    def vote(self, vote):
        voters = self.awaited
        for action in (self.seal, self.reveal):
            for voter in voters:
                action(voter, vote)

    def pass_deadline(self):
        status = self.client.status()
        brownie.chain.sleep(max(0, status.deadline - status.time) + 60)
        brownie.chain.mine()

    def time_out(self):
        self.pass_deadline()
        self.send("advance", *map(int, self.moment), by=self.outsider)

    def verdicts(self):
        return [entry.accepted for entry in self.client.history(0, self.client.status().decisions)]
