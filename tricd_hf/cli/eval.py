"""`tricd eval`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tricd_hf import defaults
from tricd_hf.cli import flags, model_flags


def command(
    out: Annotated[Path, Option(help="The run folder. The same command resumes it.")],
    questions: Annotated[
        str,
        Argument(help="probes, omnivchall, a benchmark, video-toc for all seven, or your own file."),
    ] = "probes",
    split: flags.Split = "test",
    data_dir: flags.DataDir = None,
    limit: flags.Limit = None,
    generate: Annotated[
        bool, Option("--generate", help="Generate text and parse it, as reasoning models need.")
    ] = False,
    protocol: Annotated[
        str | None, Option(help="video-toc: that paper's prompt, frames and scoring.")
    ] = None,
    validation: Annotated[
        Path | None, Option(help="A run on validation questions, to fit the report's controls on.")
    ] = None,
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Count questions without their video as wrong.")
    ] = False,
    endpoint: Annotated[
        str | None, Option(help="An OpenAI-compatible server's URL; the key is OPENAI_API_KEY.")
    ] = None,
    concurrency: Annotated[int, Option(min=1, max=256, help="Requests to it at a time.")] = 4,
    model: model_flags.Model = defaults.MODEL,
    revision: model_flags.Revision = None,
    device: model_flags.Device = None,
    dtype: model_flags.Dtype = None,
    frames: model_flags.Frames = None,
    fps: model_flags.Fps = None,
    max_pixels: model_flags.MaxPixels = None,
    max_new_tokens: model_flags.MaxNewTokens = None,
    prompt: model_flags.Prompt = None,
    methods: model_flags.Methods = None,
    policy: model_flags.Policy = "auto",
    alpha_positive: model_flags.AlphaPositive = None,
    alpha_negative: model_flags.AlphaNegative = None,
    tools: model_flags.Tools = None,
    beta: model_flags.Beta = None,
    weighting: model_flags.Weighting = None,
    plausibility: model_flags.Plausibility = None,
    saliency_model: model_flags.SaliencyModel = None,
    preset: model_flags.Preset = None,
    plugins: model_flags.Plugins = None,
    seed: flags.Seed = defaults.SEED,
    as_json: flags.Json = False,
) -> None:
    """Run a model over questions, with plain decoding and TriCD unless --method says otherwise."""
    from tricd_hf.cli.eval_results import show_run, show_suite
    from tricd_hf.data.benchmarks.protocol import PROTOCOL, SUITE
    from tricd_hf.data.sources import load_questions
    from tricd_hf.evaluation.jobs import Engine, require_videos
    from tricd_hf.evaluation.processes import Processes
    from tricd_hf.evaluation.runner import run
    from tricd_hf.evaluation.settings import Settings

    suite, processes = questions == PROTOCOL, Processes()
    settings = Settings(
        model=model,
        revision=revision,
        dtype=dtype,
        endpoint=endpoint,
        frames=frames,
        fps=model_flags.frame_rate(frames, fps, preset),
        max_pixels=max_pixels,
        prompt=model_flags.prompt_template(prompt),
        generate=generate,
        max_new_tokens=max_new_tokens,
        protocol=PROTOCOL if suite else protocol,
        seed=seed,
    )
    model_flags.load_plugins(plugins)
    names = list(dict.fromkeys(methods or (["plain"] if endpoint else ["plain", "tricd"])))
    engine: Engine
    if endpoint:
        from tricd_hf.evaluation.endpoint import ServedModel

        engine = ServedModel(settings, names, concurrency)
    else:
        recipes = model_flags.recipes(
            model,
            names,
            policy,
            preset,
            alpha_positive=alpha_positive,
            alpha_negative=alpha_negative,
            tools=model_flags.tool_names(tools),
            beta=beta,
            weighting=weighting,
            plausibility=plausibility,
            saliency_model=saliency_model,
            seed=seed,
        )
        from tricd_hf.evaluation.local import LocalModel

        engine = LocalModel(settings, recipes, processes.device(device))

    def load(name: str, folder: Path | None) -> list:
        asked = load_questions(name, split=split, data_dir=folder, limit=limit, videos=True)
        if not allow_missing:
            require_videos(asked, ", or pass --allow-missing to count their questions as wrong")
        return asked

    asked = processes.on_main(lambda: load(questions, data_dir))
    source = {"questions": questions, "split": split, "limit": limit}
    folder = run(asked, engine, names, out, source)
    if processes.is_main:
        show_run(folder, validation, as_json)
