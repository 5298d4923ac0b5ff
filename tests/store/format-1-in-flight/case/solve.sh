while (({{ run }} > 3)) && [[ -e ../../hold ]]; do sleep 0.1; done
echo "y = {{ (c - z) ** 2 + c }}"
