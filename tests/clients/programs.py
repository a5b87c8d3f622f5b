"""Programs that use onnxruntime through other people's libraries, and know nothing of Turnout.

`programs.py NAME FILE` pickles that one's result into the file, with whether onnxruntime's own code was loaded.
"""

import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))
from tools.models import cache, model_path

SENTENCES = ["The train leaves the station at nine.", "A turnout sends a train down another track."]
MINILM = "Xenova/all-MiniLM-L6-v2"


def exported(kind, name):
    folder = cache.MODELS.parent / "clients" / name.replace("/", "--")
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=cache.MODELS.parent) as staging:
            kind.from_pretrained(name, export=True).save_pretrained(staging)
            shutil.copytree(staging, folder)
    return folder


def optimum_features(**options):
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    model = ORTModelForFeatureExtraction.from_pretrained(MINILM, subfolder="onnx", file_name="model.onnx", **options)
    feeds = AutoTokenizer.from_pretrained(MINILM)(
        SENTENCES, padding=True, return_tensors="pt" if model.use_io_binding else "np"
    )
    return np.asarray(model(**feeds).last_hidden_state)


def optimum_features_bound():
    return optimum_features(use_io_binding=True)


def optimum_features_on_cuda():
    return optimum_features(provider="CUDAExecutionProvider", use_io_binding=False)


def optimum_answers(bound=False):
    from optimum.onnxruntime import ORTModelForQuestionAnswering
    from transformers import AutoTokenizer, pipeline

    name = "distilbert/distilbert-base-cased-distilled-squad"
    model = ORTModelForQuestionAnswering.from_pretrained(
        exported(ORTModelForQuestionAnswering, name), use_io_binding=bound
    )
    ask = pipeline("question-answering", model, tokenizer=AutoTokenizer.from_pretrained(name))
    found = ask(question="When does the train leave?", context=" ".join(SENTENCES))
    assert "nine" in found["answer"]
    return [found["answer"], np.array(found["score"])]


def optimum_answers_bound():
    return optimum_answers(bound=True)


def optimum_generation(bound=False):
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    name = "distilbert/distilgpt2"
    model = ORTModelForCausalLM.from_pretrained(exported(ORTModelForCausalLM, name), use_io_binding=bound)
    prompt = AutoTokenizer.from_pretrained(name)(SENTENCES[0], return_tensors="pt")
    return [model.generate(**prompt, max_new_tokens=16, num_beams=beams).tolist() for beams in (1, 2)]


def optimum_generation_bound():
    return optimum_generation(bound=True)


def sentence_transformers():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(MINILM, backend="onnx", model_kwargs={"file_name": "onnx/model.onnx"}).encode(SENTENCES)


def fastembed():
    from fastembed import TextEmbedding
    from huggingface_hub import hf_hub_download

    with tempfile.TemporaryDirectory() as folder:
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
            shutil.copy(hf_hub_download(MINILM, name), folder)
        # Its own copies of models have been through onnxruntime's optimiser too.
        shutil.copy(model_path("minilm_optimized"), Path(folder, "model.onnx"))
        model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", cache_dir=folder, specific_model_path=folder)
        return [np.stack(list(model.embed(SENTENCES, batch_size=1, parallel=workers))) for workers in (None, 2)]


def magika():
    from magika import Magika

    results = Magika().identify_paths([__file__, Path(__file__).parents[2] / "Makefile"])
    assert [result.output.label for result in results] == ["python", "makefile"]
    return np.array([result.score for result in results])


def rapidocr():
    from PIL import Image, ImageDraw
    from rapidocr import RapidOCR

    page = Image.new("RGB", (760, 160), "white")
    ImageDraw.Draw(page).text((20, 30), "\n".join(SENTENCES), fill="black", font_size=32, spacing=30)
    result = RapidOCR()(np.array(page))
    assert "station" in result.txts[0]
    return [list(result.txts), np.array(result.scores)]


def piper():
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(model_path("piper"), cache.MODELS / "piper.json")
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(SENTENCES[0], steady)])


def silero_vad():
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    spoken = piper()
    sound = np.pad(np.interp(np.arange(0, spoken.size, 22050 / 16000), np.arange(spoken.size), spoken), 16000)
    spans = get_speech_timestamps(torch.tensor(sound, dtype=torch.float32), load_silero_vad(onnx=True))
    assert spans
    return spans


if __name__ == "__main__":
    result = globals()[sys.argv[1]]()
    Path(sys.argv[2]).write_bytes(
        pickle.dumps((result, "onnxruntime_pybind11_state" in Path("/proc/self/maps").read_text()))
    )
