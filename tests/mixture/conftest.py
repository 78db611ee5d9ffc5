import pytest

from sksynthbayes import NoiseAwareSynthesizer, Numeric
from tests.mixture.tables import (
    make_binary_release,
    make_binary_table,
    make_survey_data,
)


@pytest.fixture(scope="package")
def binary_release():
    return make_binary_release(make_binary_table(0))


@pytest.fixture(scope="package")
def survey_release():
    synthesizer = NoiseAwareSynthesizer(
        3.0, domain={"age": Numeric(20, 59)}, noise_seed=0, random_state=0
    )
    return synthesizer.fit(*make_survey_data()).release_
