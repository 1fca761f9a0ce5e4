"""``partial_fit`` for both regressors."""

from fdakacz.estimators.regressor import SlopeRegressor


class ExactStreaming(SlopeRegressor):
    """A regressor that can be fitted chunk by chunk, from merged moments."""
