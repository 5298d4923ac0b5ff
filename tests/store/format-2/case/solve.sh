[[ $PWD != */000[3-6] ]] || { echo "cannot open the mesh"; exit 1; }
echo "{{ 1 / vanes }}, {{ 1 / vanes + (bend - 0.4) ** 2 * pitch / 200 }}" >losses
