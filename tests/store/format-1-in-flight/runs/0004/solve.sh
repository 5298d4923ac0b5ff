while ((4 > 3)) && [[ -e ../../hold ]]; do sleep 0.1; done
echo "y = 1.1725619044296367"
