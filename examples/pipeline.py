"""
A private classifier from a pipeline
====================================

The transformers go inside the mixture, where they see only synthetic rows. The
intervals are wider than those from the real rows, most of all for small groups.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from sksynthbayes import (
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
)
from sksynthbayes.datasets import load_adult

adult = load_adult()
X, X_test, y, y_test = train_test_split(
    adult[["age", "gender", "marital-status"]], adult["income"], random_state=0
)
decades = FunctionTransformer(lambda age: age / 10, feature_names_out="one-to-one")
# Levels that are too rare to publish are pooled, or left out.
levels = OneHotEncoder(drop=["Female", "Never-married"], sparse_output=False)
model = make_pipeline(
    make_column_transformer(
        (decades, ["age"]),
        (levels, ["gender", "marital-status"]),
        verbose_feature_names_out=False,
    ),
    BayesianLogisticRegression(),
)
private = MixturePosteriorEstimator(model, NoiseAwareSynthesizer(epsilon=0.5))
private.fit(X, y)
print(private.synthesizer_.privacy_)

# Adult is public. On private rows, this score and this fit would not be protected.
print(f"AUC: {roc_auc_score(y_test, private.predict_proba(X_test)[:, 1]):.3f}")
model.fit(X, y)
real = model[-1].summary()
real.index = model[-1].get_parameter_names(model[0].get_feature_names_out())

noisy = private.summary().drop("intercept")
_, axes = plt.subplots(figsize=(8, 4), layout="constrained")
for offset, label, table in [(-0.15, "ε = 0.5", noisy), (0.15, "real rows", real)]:
    table, y_positions = table.reindex(noisy.index), np.arange(len(noisy)) + offset
    error_bars = np.abs(table[["lower", "upper"]].T - table["mean"])
    axes.errorbar(table["mean"], y_positions, xerr=error_bars, fmt="o", label=label)
axes.axvline(0, color="grey", linewidth=0.5)
axes.set_yticks(range(len(noisy)), noisy.rename({"age": "age, in decades"}).index)
axes.set_xlabel("Change in the log odds of a high income, with 95% intervals")
axes.invert_yaxis()
axes.legend()
plt.show()
