"""The catalog's entry for HINormer and the vanilla Transformer."""

from hinormer.models.base import BaseModel
from hinormer.models.hinormer.links import LinkModel
from hinormer.models.hinormer.model import ContextModel
from hinormer.models.hinormer.settings import HINormerSettings


class HINormerModel(ContextModel):
    @classmethod
    def variant(cls, settings: HINormerSettings, level: str) -> type[BaseModel]:
        return {"node": cls, "edge": LinkModel}[level]
