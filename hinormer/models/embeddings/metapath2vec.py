"""metapath2vec: Scalable Representation Learning for Heterogeneous Networks (Dong et al., KDD 2017).

Skip-gram over walks that follow a meta-path. In metapath2vec++, a pair's negatives are of its context's type.
"""

from hinormer.models.embeddings.shared.walking import GuidedEmbedding, GuidedSettings


class MetaPath2VecSettings(GuidedSettings):
    pass


class MetaPath2Vec(GuidedEmbedding):
    pass


class MetaPath2VecPlusSettings(MetaPath2VecSettings):
    pass


class MetaPath2VecPlus(MetaPath2Vec):
    typed_noise = True
