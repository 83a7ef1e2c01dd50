# conda env create -f environment.yml -p .conda
# conda run -p .conda pip install --no-deps -e .
name: rgbtdog
channels:
  - conda-forge
dependencies:
  - python>=3.9
  - pytorch=*=cpu*
  - pytorch3d=*=cpu*
  - torchvision
  - jupyterlab
  - ipywidgets>=8
  - matplotlib
  - numpy<2 # for imgaug
  - papermill
  - nbclient<0.10.3 # later builds install on the Python 3.9 that pytorch3d needs, and fail there
  - imgaug
  - filelock
  - joblib>=1.5
  - numba
  - pandas
  - pillow>=11.3
  - psutil
  - pycocotools
  - pytest
  - pyyaml
  - requests
  - scipy
  - threadpoolctl
  - tqdm
  - typer
  - pip
  - pip:
      - lpips
      - anywidget
      - av>=14.1
      - hypothesis
      - jaxtyping
      - pillow-heif
      - roma
      - tabulate
      - timm
      - trimesh
      - transformers<4.47 # later ones need a newer torch than pytorch3d's
