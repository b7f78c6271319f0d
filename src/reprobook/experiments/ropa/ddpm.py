"""The pretrained CIFAR-10 diffusion model of Ho, Jain and Abbeel (2020)."""

import json

from torch import Tensor, nn

from reprobook.data.hub import Model

DDPM_CIFAR10 = Model(
    "google/ddpm-cifar10-32",
    "267b167dc01f0e4e61923ea244e8b988f84deb80",
    143,
    {
        "config.json": "49579448cd5728fb83f14186de12464eee143d2f5dccb11b8e13744d712eae9d",
        "scheduler_config.json": "da5d9d26605d2aab854e8f2f2b26d3a407618de17b948bdb7d3846fb0561c7d3",
        "diffusion_pytorch_model.safetensors": (
            "1558dbe3fb093b0857d473e376b711eeda1b186c557be5e85b3a56300cd49f0f"
        ),
    },
)


def load_ddpm() -> tuple[nn.Module, Tensor]:
    """Return the diffusers U-Net, in evaluation mode, and its ``alphas_cumprod`` ``[1000]``.

    ``unet(x, timesteps).sample`` predicts the noise in images ``[B, 3, 32, 32]``.
    """
    from diffusers import DDIMScheduler, UNet2DModel

    folder = DDPM_CIFAR10.folder()
    unet = UNet2DModel.from_pretrained(folder, use_safetensors=True, low_cpu_mem_usage=False)
    config = json.loads((folder / "scheduler_config.json").read_text(encoding="utf-8"))
    return unet.eval(), DDIMScheduler.from_config(config).alphas_cumprod
