while ((6 > 3)) && [[ -e ../../hold ]]; do sleep 0.1; done
echo "y = 0.12480765839058373"
