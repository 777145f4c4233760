ptdecode_layer(c ptdecode_analysis)
