import numpy as np

from synthspec.source.codecs.orders.distributions import Learner, Sampler


def test_values_of_too_few_people_neither_inflate_another_nor_take_one_from_another_context():
    dishes = np.repeat([0, 1, 2], [400, 200, 5])
    choices = np.concatenate([np.full(300, 10), 1000 + np.arange(100), np.full(200, 11), np.full(5, 99)])
    dishes[-5:] += np.arange(5)
    learner = Learner(len(dishes), {}, np.arange(len(dishes)), 5)
    learner["dish"] = dishes
    learner.learn_layers("choice", choices, [["dish"], []])
    sampler = Sampler(len(dishes), learner.variables, np.random.default_rng(0))
    sampler["dish"] = dishes
    drawn = sampler.draw("choice")
    assert 0 < (drawn == 99).sum() < 12 and set(drawn[dishes == 0]) <= {10, 99}
