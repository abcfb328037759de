"""Mirror statistics: simulated ones with known factors, and Eurostat's."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import forenote
from forenote.cli import main

KEYS = ["sending", "receiving", "year"]


def simulated(seed=0, size=12):
    """Country C0 counts its immigrants rightly, and C1 halves what it reports of them from 2015 on."""
    random = np.random.default_rng(seed)
    i, j, year = np.array([key for key in product(range(size), range(size), range(2010, 2020)) if key[0] != key[1]]).T
    mass, near = random.normal(3.2, 0.8, size), random.normal(0, 0.6, (size, size))
    true = np.exp(mass[i] + mass[j] + near[i, j] + near[j, i] + 0.03 * (year - 2015) + random.normal(0, 0.15, len(i)))
    sent, received = random.uniform(0.3, 1, size), np.append(1, random.uniform(0.6, 1.3, size - 1))
    table = pd.DataFrame({"sending": np.char.add("C", i.astype(str)), "receiving": np.char.add("C", j.astype(str))})
    factors = {"sender": sent[i], "receiver": received[j] * np.where((j == 1) & (year >= 2015), 0.5, 1)}
    for (side, factor), own in zip(factors.items(), (i, j), strict=True):
        noise = random.normal(0, random.uniform(0.1, 0.35, size)[own])
        table[f"reported_by_{side}"] = np.where(
            random.random(len(i)) < 0.25, np.nan, random.poisson(true * factor * np.exp(noise))
        )
    return table.assign(year=year), true, sent, received


def test_ranges_hold_and_factors_and_a_break_are_found_on_simulated_reports():
    held, unreported, breaks = [], [], []
    for seed in range(4):
        table, true, sent, _ = simulated(seed)
        found = forenote.reconcile(table, reference="C0")
        flows = table.assign(true=true).merge(found.flows, on=KEYS)
        inside = flows["true"].between(flows["q10"], flows["q90"])
        held += list(inside)
        unreported += list(inside[flows.filter(like="reported").isna().all(axis=1)])
        factors = found.factors.set_index(["side", "country"])
        estimates = factors.loc["sending", "q50"][[f"C{at}" for at in range(len(sent))]]
        assert np.abs(np.log(estimates / sent)).mean() < 0.1
        breaks += factors["breaks_in"].dropna().items()
    # In one draw C1's reports are noisy enough to hide its break. No break is ever found where there is none.
    assert set(breaks) == {(("receiving", "C1"), 2015)}
    assert len(breaks) >= 3
    print(f"{np.mean(held):.3f} of all and {np.mean(unreported):.3f} of the unreported")
    assert 0.75 <= np.mean(held) <= 0.92
    assert 0.7 <= np.mean(unreported) <= 0.95


def test_beliefs_set_the_scale_and_a_later_table_updates_an_earlier_one():
    table, *_ = simulated(size=6)
    right = forenote.reconcile(table, reference="C0").flows
    half = pd.DataFrame({"country": ["c0"], "side": ["receiving"], "low": [0.48], "high": [0.52]})
    assert (forenote.reconcile(table, beliefs=half).flows["q50"] / right["q50"]).median() == pytest.approx(2, rel=0.05)
    update = table.head(1).assign(reported_by_sender=np.nan, reported_by_receiver=right["q50"][0] * 1.6)
    assert forenote.reconcile([table, update], reference="C0").flows["q50"][0] > right["q50"][0]


def test_hidden_receivers_reports_are_estimated_better_than_by_the_senders_figure(shared, tmp_path):
    real = pd.read_csv(shared / "data/eurostat/mirror_flows_2010-2019.csv.gz")
    corridor = real.groupby(["sending", "receiving"]).ngroup()
    hidden = corridor.isin(np.random.default_rng(1).permutation(corridor.max() + 1)[: corridor.nunique() // 5])
    real.assign(reported_by_receiver=real["reported_by_receiver"].mask(hidden)).to_csv(tmp_path / "in.csv", index=False)
    result = CliRunner().invoke(main, ["reconcile", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    flows = pd.read_csv(tmp_path / "out/flows.csv")
    assert list(flows) == [*KEYS, "q10", "q50", "q90", "expected_by_sender", "expected_by_receiver"]
    assert len(flows) == 27 * 26 * 10
    logs = np.log1p(real[hidden].dropna().merge(flows, on=KEYS).filter(like="_by_"))
    ours, theirs = (
        (logs[name] - logs["reported_by_receiver"]).abs().mean()
        for name in ("expected_by_receiver", "reported_by_sender")
    )
    print(f"{ours:.3f} against {theirs:.3f}")
    assert ours <= 0.75 * theirs


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.drop(columns="year"), {}, "under the columns sending, receiving, year"),
        (lambda table: pd.concat([table, table.tail(1)]), {}, "a second row for C2 to C1 in 2019"),
        (lambda table: table.assign(reported_by_sender=np.nan), {}, "reported by both"),
        (lambda table: table.assign(reported_by_sender="many"), {}, "row 2, under reported_by_sender"),
        (lambda table: table, {"reference": "Atlantis"}, '"Atlantis" reports no flows'),
    ],
)
def test_bad_input_names_its_cause(change, options, message):
    with pytest.raises(forenote.ForenoteError, match=message):
        forenote.reconcile(change(simulated(size=3)[0]), **options)
