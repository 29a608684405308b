"""The links that follow from the address at which the course is published."""

import re
from dataclasses import dataclass
from urllib.parse import quote

GITHUB = re.compile(r"https?://(?:www\.)?github\.com/([\w-]+)/([\w.-]+?)(?:\.git)?/?", re.I)
GITHUB_PAGES = re.compile(r"https?://([\w-]+)\.github\.io(?:/([\w.-]+))?/?", re.I)
ANY_GIT = re.compile(r"https://[\w.:-]+/[\w.~/-]+\.git")  # no @, so no password is published


@dataclass(frozen=True)
class Repository:
    url: str
    name_on_binder: str

    @classmethod
    def at(cls, address: str) -> "Repository":
        if found := GITHUB.fullmatch(address) or GITHUB_PAGES.fullmatch(address):
            owner, name = found.groups()
            path = f"{owner}/{name or f'{owner}.github.io'}"
            return cls(f"https://github.com/{path}", f"gh/{path}")
        if ANY_GIT.fullmatch(address):
            return cls(address, f"git/{quote(address, safe='')}")
        raise ValueError(
            "--address does not say where the repository is. Give https://OWNER.github.io/NAME, "
            "https://github.com/OWNER/NAME, or another https:// address that ends in .git, "
            "with no user name or password in it."
        )

    def binder(self, notebook: str = "00_start_here.ipynb") -> str:
        """The link that opens a lesson, given by its file's name, on Binder."""
        opening = f"urlpath=lab/tree/notebooks/{notebook}"
        return f"https://mybinder.org/v2/{self.name_on_binder}/HEAD?{opening}"
