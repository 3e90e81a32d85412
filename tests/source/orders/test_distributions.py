import numpy as np

from synthspec.source.codecs.orders.distributions import Learner, Sampler


def test_units_in_a_context_that_the_source_lacks_do_not_flood_the_values_that_were_left_over():
    shops, values = np.repeat([0, 1, 2, 3], [200, 200, 3, 3]), np.repeat([10, 11, 99], [200, 200, 6])
    learner = Learner(len(shops), {}, np.arange(len(shops)), 5)
    learner["shop"] = shops
    learner.learn_layers("price", values, [["shop"], []])
    sampler = Sampler(len(shops), learner.variables, np.random.default_rng(0))
    sampler["shop"] = shops
    assert (sampler.draw("price") == values).all()
    sampler["shop"] = np.full(len(shops), 7)
    assert 0 < (sampler.draw("price") == 99).mean() < 0.06
