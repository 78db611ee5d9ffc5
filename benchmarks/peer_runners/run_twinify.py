"""NAPSU-MQ, from twinify, in full or with its inference cut short."""

from unittest.mock import patch

import d3p.random
import jax
import numpy as np
import pandas as pd
from numpyro.infer import NUTS
from numpyro.infer.util import potential_energy
from numpyro.util import control_flow_prims_disabled
from protocol import decode_levels, run_job, time_call
from scipy.optimize import minimize
from twinify.napsu_mq import NapsuMQModel, maximum_entropy_inference
from twinify.napsu_mq.maximum_entropy_model import normal_prior_model_numpyro

jax.config.update("jax_enable_x64", True)
FULL_ITERATIONS = 4 * (800 + 2000)  # Fixed in twinify's fit, as are these two.
PRIOR, MAX_TREE_DEPTH = (0, 10), 12
SHORT_WARMUP, SHORT_DRAWS = 50, 30


class InferenceIntercepted(Exception):
    """Ends twinify's fit before its inference, and carries that step's inputs."""


def fit(job, table):
    """Return a function that draws the data sets."""
    rows = pd.DataFrame(decode_levels(job, table)).astype("category")
    marginals = [tuple(columns) for columns in job.marginals]
    fit_key, sample_key = d3p.random.split(d3p.random.PRNGKey(job.repeat), 2)

    def fit_in_full():
        model = NapsuMQModel(marginals)
        return model.fit(rows, fit_key, job.epsilon, job.delta, query_sets=marginals)

    if not job.cut_short:
        result = fit_in_full()
        return lambda: result.generate(sample_key, job.n_datasets, job.n_rows, False)

    def intercept_inference(key, *inputs):
        raise InferenceIntercepted(*inputs)

    step = "run_numpyro_laplace_approximation"
    try:
        with patch.object(maximum_entropy_inference, step, intercept_inference):
            fit_in_full()
    except InferenceIntercepted as stopped:
        *release, network = stopped.args
    theta, job.skipped_seconds = run_short_inference((*release, *PRIOR, network))

    def draw_datasets():
        key = d3p.random.convert_to_jax_rng_key(sample_key)
        codes = network.sample(key, theta, job.n_rows)
        return [codes.apply(lambda c: rows[c.name].cat.categories[c].to_numpy())]

    return draw_datasets


def run_short_inference(arguments):
    """Return one posterior draw, and the seconds that the full chains would add.

    twinify compiles its gradient anew inside the optimiser, the Hessian and the
    sampler. Here it is compiled once, so the total errs in twinify's favour.
    """

    def compute_energy(theta):
        model = normal_prior_model_numpyro
        return potential_energy(model, arguments, {}, {"lambdas": theta})

    compiled, costs = jax.jit(jax.value_and_grad(compute_energy)), []

    def evaluate_gradient(theta):
        result, seconds = time_call(lambda: jax.device_get(compiled(np.asarray(theta))))
        costs.append(seconds)
        return result

    axes = 1e-5 * np.eye(arguments[-1].lambda_d)
    mode = minimize(evaluate_gradient, np.zeros(len(axes)), jac=True, tol=1e-2).x
    hessian = [
        (evaluate_gradient(mode + h)[1] - evaluate_gradient(mode - h)[1]) / 2e-5
        for h in axes
    ]
    root = np.linalg.cholesky(np.linalg.inv(hessian))
    gradient_seconds = np.median(costs)
    print(
        f"Compiled in {costs[0]:.0f} s; a gradient takes {gradient_seconds:.2g} s",
        flush=True,
    )

    def evaluate_whitened(z):
        value, gradient = evaluate_gradient(mode + root @ np.asarray(z))
        return value, gradient @ root

    potential = jax.custom_vjp(lambda z: evaluate_whitened(z)[0])
    potential.defvjp(evaluate_whitened, lambda gradient, weight: (weight * gradient,))
    kernel = NUTS(
        potential_fn=potential, max_tree_depth=MAX_TREE_DEPTH, adapt_mass_matrix=False
    )
    key, steps = jax.random.PRNGKey(0), []
    with control_flow_prims_disabled():
        state = kernel.init(key, SHORT_WARMUP, np.zeros(len(axes)), (), {})
        for _ in range(SHORT_WARMUP + SHORT_DRAWS):
            state = kernel.sample(state, (), {})
            steps.append(int(state.num_steps))
            print(f"{steps[-1]} leapfrog steps", flush=True)
    n_steps = (FULL_ITERATIONS - len(steps)) * np.mean(steps[SHORT_WARMUP:])
    return mode + root @ state.z, n_steps * gradient_seconds


if __name__ == "__main__":
    run_job(fit, sample=lambda job, draw_datasets: draw_datasets())
