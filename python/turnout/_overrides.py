"""What the launcher imposes on every session of a script."""

from dataclasses import dataclass

from turnout._providers import Choice, is_cpu


@dataclass
class Overrides:
    providers: list[Choice] | None = None
    strict: bool = False
    explain: bool = False

    def apply(self, asked: list[Choice]) -> list[Choice]:
        if self.providers is not None:
            return self.providers
        # A script lists the CPU behind its accelerator out of habit, which is what strict mode is there to overrule.
        accelerators = [choice for choice in asked if not is_cpu(choice)]
        return accelerators if self.strict and accelerators else asked


current = Overrides()
