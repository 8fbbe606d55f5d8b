"""The six small models learn their tasks in graph mode, and keep that through a save and a load."""

import numpy as np
import pytest

import cellnet as cn
from examples import diffusion, lora, pinn, policy_gradient, seq2seq, vit

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # which a fallback gives


@pytest.mark.parametrize(
    ("main", "ideal", "tolerance"),
    [
        pytest.param(lambda: vit.main(depth=1), 1, 0.05, id="vit"),
        pytest.param(seq2seq.main, 1, 0.15, id="seq2seq"),
        pytest.param(diffusion.main, 0, 0.15, id="diffusion"),
        pytest.param(lora.main, 0, 0.01, id="lora"),
        pytest.param(policy_gradient.main, 1, 0.1, id="policy_gradient"),
        pytest.param(pinn.main, 0, 0.03, id="pinn"),
    ],
)
def test_the_loaded_model_scores_well(
    main, ideal, tolerance, graph_mode, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    cn.set_seed(0)
    main()
    assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(ideal, abs=tolerance)


@pytest.mark.parametrize(
    "train",
    [
        lambda: policy_gradient.train(policy_gradient.Policy(), 4),
        lambda: lora.train(lora.adapted(base := lora.pretrained()), lora.task(base), 4),
    ],
    ids=["policy_gradient", "lora"],
)
def test_the_modes_give_the_same_losses(train):
    cn.set_seed(0)
    with cn.using_config("disable_jit", True):
        eager = train()
    cn.set_seed(0)
    with cn.using_mode(cn.GRAPH_MODE):
        np.testing.assert_allclose(train(), eager, rtol=1e-4)
