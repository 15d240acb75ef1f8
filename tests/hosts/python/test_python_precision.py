import numpy as np
import onnx
import pytest
import small_decoders

import restride

FEED = {"input_ids": np.array([[1, 2, 3]]), "attention_mask": np.ones((1, 3), np.int64)} | {
    f"past_{name}": np.zeros((1, 2, 0, 16), np.float32) for name in small_decoders.CACHES
}


def logits(source, **options):
    return restride.InferenceSession(source, **options).run(["logits"], FEED)[0]


@pytest.mark.parametrize("isa", ["portable16-bf16", "portable16-amx"])
def test_a_decoder_stays_near_float32_and_keeps_its_bits_in_a_cache(tmp_path, isa):
    model = small_decoders.decoder(is_fused=True)
    exact, lowered = logits(model), logits(model, precision="bf16", isa=isa)
    assert 1e-4 < np.abs(lowered - exact).max() / np.abs(exact).max() < 0.1
    for threads in (1, 3):
        cached = logits(model, precision="bf16", isa=isa, threads=threads, cache_dir=tmp_path / "cache")
        np.testing.assert_array_equal(cached, lowered)


def test_it_warns_where_only_the_weights_are_rounded():
    with pytest.warns(UserWarning, match="only rounds the weights"):
        logits(small_decoders.decoder(is_fused=True), precision="bf16", isa="portable")
    with pytest.raises(restride.InvalidArgument, match='precision of "head" is "f16"'):
        logits(small_decoders.decoder(is_fused=True), node_precisions={"head": "f16"})


def test_a_tuning_file_serves_the_models_bytes_too(cli, tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(small_decoders.decoder(is_fused=True), path)
    for name, array in FEED.items():
        np.save(tmp_path / f"{name}.npy", array)
    inputs = [word for name in FEED for word in ("-i", f"{name}={tmp_path / name}.npy")]
    cli("tune", path, *inputs, "--tolerance", "10", "-o", tmp_path / "m.tune")
    tuned = logits(path.read_bytes(), tuning=tmp_path / "m.tune", isa="portable16-bf16")
    np.testing.assert_array_equal(tuned, logits(path, precision="bf16", isa="portable16-bf16"))
