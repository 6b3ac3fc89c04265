"""How alike a model finds texts that have nothing to do with each other. For one it is 0.05, and for another 0.75."""

from typing import NamedTuple

MIN_DEVIATION = 0.005  # Rounding a vector to bytes moves a cosine by about this much.

# Everyday notes and questions, of which no two share a topic.
NOTES = (
    "The ferry to the island leaves from the north pier.",
    "Prefers window blinds to curtains.",
    "Marta is a colleague who collects stamps.",
    "The compiler warns about an unused import in the logging module.",
    "Watered the ferns and moved them out of the sun.",
    "The insurance claim was settled in full.",
    "Always back up the spreadsheet before editing it.",
    "Learned to juggle at a summer camp.",
    "The choir rehearses in the old library.",
    "Ordered a size larger, since the boots run small.",
    "The committee postponed its vote on the parking scheme.",
    "Der Zug nach Hamburg hatte Verspätung.",
)
QUESTIONS = (
    "How deep is the Pacific?",
    "Which fuse belongs to the oven?",
    "Tell me about medieval armour.",
    "Who refereed the final?",
    "I would like to bake sourdough bread.",
    "What does a notary charge?",
    "Is it going to snow?",
    "Translate this poem into Greek.",
    "Why do cats purr?",
    "telescope lens",
    "When was the treaty signed?",
    "¿Cuánto pesa un elefante?",
)


class Chance(NamedTuple):
    """The mean and the standard deviation of the cosine between unrelated texts."""

    mean: float
    deviation: float


def chance_of(questions: list[bytes], notes: list[bytes]) -> Chance:
    """From a model's vectors of QUESTIONS and NOTES."""
    import numpy as np

    left, right = (np.array([np.frombuffer(one, np.int8) for one in some], float) for some in (questions, notes))
    cosines = left @ right.T / np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))
    return Chance(float(cosines.mean()), max(float(cosines.std()), MIN_DEVIATION))
