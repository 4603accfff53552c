"""One thing that `verify` looked at, and the JUnit form of a list of them."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Finding:
    assignment: str
    name: str
    # Empty when all is well.
    problem: str = ""
    remark: str = ""


def junit(findings: list[Finding]) -> bytes:
    root = ElementTree.Element("testsuites")
    for assignment in dict.fromkeys(finding.assignment for finding in findings):
        own = [finding for finding in findings if finding.assignment == assignment]
        failures = sum(bool(finding.problem) for finding in own)
        suite = ElementTree.SubElement(root, "testsuite", name=assignment, tests=str(len(own)), failures=str(failures))
        for finding in own:
            case = ElementTree.SubElement(suite, "testcase", classname=assignment, name=finding.name)
            if problem := finding.problem:
                ElementTree.SubElement(case, "failure", message=problem.partition("\n")[0]).text = problem
            if finding.remark:
                ElementTree.SubElement(case, "system-out").text = finding.remark
    return _NOT_XML.sub("?", ElementTree.tostring(root, "unicode", xml_declaration=True)).encode()
