"""The report of a federation on a chain: its audit, then its protocol's own sections."""

from pathlib import Path

from covey.client.chain.connection import Chain
from covey.client.chain.manifest import describe
from covey.client.report.page import paragraph, section, write_page
from covey.client.run.protocols import audit_federation, readers_at


def write_report(chain: Chain, address: str, path: Path) -> None:
    """Write a page of what is public on chain. It leaves out the URL, which may hold a key."""
    protocol, block = describe(chain, address).protocol, chain.head().number
    audit = audit_federation(chain, address)
    sections = readers_at(chain, address).report_sections(chain, address)
    if audit.findings:
        failure = section("The audit failed", *(paragraph(str(one)) for one in audit.findings))
        failure.set("class", "failed")
        sections = [failure, *sections]
    subtitle = f"Contract {address} on chain {chain.chain_id}, at block {block:,}.\n{audit.summary}"
    write_page(path, f"Covey {protocol} federation", subtitle, sections)
