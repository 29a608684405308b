"""Match the names and ids on files with the people on a class list, or with nobody."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from micrograd_lesson.classroom.roster.class_list import ClassList, Person
from micrograd_lesson.classroom.roster.file_names import Label, bare_words, is_nobody, words


class Match(NamedTuple):
    people: list[Person]  # several for a group
    remark: str = ""
    is_by_name: bool = False


class Register:
    def __init__(self, listed: ClassList) -> None:
        self.people, self.system = listed.people, listed.system
        self._index: dict[tuple[str, str], list[Person]] = defaultdict(list)
        for person in self.people:
            keys = {("own id", person.id.casefold()), *_name_keys(person.name)}
            keys |= {("id", _key(id)) for each in person.ids for id in (each, each.split("@")[0])}
            keys.add(("group", "".join(bare_words(person.row.get("group", "")))))
            for key in keys:
                self._index[key].append(person)
        for person in self.people:
            if len(sharing := self._find("own id", person.id.casefold())) > 1:
                raise ValueError(
                    f"On the class list, {_shown(sharing)} have the same id. Delete a repeated "
                    "row, or name another column with --id-column."
                )

    def _find(self, kind: str, key: str) -> list[Person]:
        return self._index.get((kind, key), []) if key else []

    def _named(self, name: str) -> list[Person]:
        """José is not Jose where the class has both."""
        exact = self._find("name", " ".join(sorted(words(name))))
        return exact or self._find("letters", "".join(bare_words(name)))

    def candidates(self, label: Label) -> list[Person]:
        """For a name that somebody typed, which may be an id or hold one."""
        if whole := self._find("id", _key(label.name)):
            return list(dict.fromkeys(whole + self._named(label.name)))
        pieces = bare_words(label.name)
        numbers = [word for word in pieces if len(word) > 2 and any(map(str.isdigit, word))]
        by_id = [person for word in numbers for person in self._find("id", word)]
        by_name = self._named(label.name)
        if not by_name:  # as in hw3_ada_lovelace_1001, or hw3_alovelace
            rest = " ".join(w for w in words(label.name) if w not in numbers and not is_nobody(w))
            by_name = self._named(rest) or self._find("id", rest)
        return [person for person in by_id if person in by_name] or [
            *dict.fromkeys(by_id + by_name)
        ]

    def match(self, labels: list[Label]) -> list[Match]:
        matches = [self._match(label) for label in labels]
        ids = defaultdict(set)
        for label, match in zip(labels, matches):
            for person in match.people if label.id else []:
                ids[person].add(label.id)
        namesake = Match([], "files with another id have the same name.")
        return [
            namesake if match.is_by_name and len(ids[match.people[0]]) > 1 else match
            for match in matches
        ]

    def _match(self, label: Label) -> Match:
        group = self._find("group", "".join(bare_words(label.name)))
        if group and not self.candidates(label):
            return Match(group, f"counts for the group: {_shown(group)}.")
        if not label.id:
            return self._only(self.candidates(label), label)
        is_own = label.system == self.system
        by_id = (
            self._find("own id", label.id.casefold())
            if is_own
            else self._find("id", _key(label.id))
        )
        by_name = self._named(label.name)
        if len(by_id) == 1:
            person = by_id[0]
            if label.system == "Blackboard" or _agree(label, person):
                return Match(by_id)
            # Moodle's number may be a group's, and a student number is nothing to do with it.
            if label.system == "Canvas" and (is_own or not by_name):
                return Match(
                    by_id,
                    f"has the id of {person.name}, under another name. If it is a group's, give "
                    "it to each member with --owner.",
                )
            if is_own or label.system == "Canvas":
                return Match([], f"its id is that of {person.name}, but its name is not.")
        if is_own:
            why = " Use this assignment's own worksheet." * (self.system == "Moodle")
            return Match([], f"the id {label.id} is not on the list.{why}")
        match = self._only(by_name, label)
        if not match.people:
            return match
        if label.system != "Moodle" and match.people[0].ids:
            remark = f"goes to {_shown(by_name)} by name: the id {label.id} is not on the list."
            return Match(by_name, remark, is_by_name=True)
        return Match(by_name, is_by_name=True)

    def _only(self, people: list[Person], label: Label) -> Match:
        if len(people) == 1:
            return Match(people)
        if people:
            return Match([], f"it could be {_shown(people, ' or ')}.")
        pieces = set(bare_words(label.name))
        near = [person for person in self.people if pieces & set(bare_words(person.name))]
        hint = f" Is it {_shown(near, ' or ')}?" if 0 < len(near) < 4 else ""
        return Match([], f"the list has no {label.name!r}.{hint}")


def _key(id: str) -> str:
    return " ".join(words(id))


def _name_keys(name: str) -> Iterable[tuple[str, str]]:
    """Canvas writes Ada King Lovelace as lovelaceadaking, so any word may come first."""
    yield "name", " ".join(sorted(words(name)))
    pieces = bare_words(name)
    for start in range(len(pieces)):
        yield "letters", "".join(pieces[start:] + pieces[:start])


def _agree(label: Label, person: Person) -> bool:
    letters = "".join(bare_words(label.name))
    if letters == "participant":  # which is everyone's name in anonymous marking
        return True
    # Moodle may put a group's name or a username in front.
    theirs = bare_words(person.name)
    return set(bare_words(label.name)) <= set(theirs) or all(word in letters for word in theirs)


def _shown(people: list[Person], between: str = ", ") -> str:
    return between.join(f"{each.name} ({each.id})" if each.id else each.name for each in people)
